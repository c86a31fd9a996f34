"""Hosts that lack something, and what a first failure on new hardware says."""

import os
import re
import struct

import pytest
from harness import BUILD
from harness.lasting import keep_and_bring_back
from harness.snapshot_file import SnapshotFile
from support import warm
from support.common import ASSETS

REFUSE = BUILD / "tests/hosts/refuse"
V2 = {"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"}


def test_a_tenant_needs_neither_o_tmpfile_nor_cap_sys_ptrace(carrel, base_template):
    carrel.run_under("setpriv", "--bounding-set=-sys_ptrace", REFUSE, "tmpfile")
    carrel("tenant", "create", "boxed")
    keep_and_bring_back(carrel, base_template, "boxed")


def test_without_the_tscs_offset_two_vcpus_are_restored_with_working_timers(carrel):
    carrel.run_under(REFUSE, "tsc-offset")
    session = carrel.start("--cpus", 2, "--memory", "128M")
    (fork,) = session.fork()
    fork.command("suspend")
    fork.command("resume")
    assert fork.sh("for cpu in 1 2; do taskset $cpu sleep 0.1 && echo woke; done") == "woke\nwoke"


@pytest.mark.x86
def test_doctor_fails_on_a_host_that_can_save_and_not_restore(carrel):
    carrel.run_under(REFUSE, "set-clock")
    checks = carrel("doctor", "--json", status=1).json()["checks"]
    assert checks["kvm"]["ok"] and not checks["snapshots"]["ok"]
    assert "cannot restore the guest's clock" in checks["snapshots"]["detail"]
    assert not list(carrel.home.glob("bench-*"))


@pytest.mark.parametrize("kernel", ["vmlinux", "stock/vmlinux"])
@pytest.mark.slow
def test_an_early_console_shows_the_boot_from_its_first_line(carrel, kernel):
    done = carrel("run", "--early-console", "--kernel", ASSETS / kernel, "--memory", "128M", "--",
                  "echo", "hi", timeout=60)
    lines = done.stderr.decode().splitlines()
    assert done.text == "hi" and all(line.startswith("carrel: console: ") for line in lines)
    assert sum("Linux version" in line for line in lines) == 1 and len(lines) > 50
    assert any(re.search(r"bootconsole \[uart8250\] enabled", line) for line in lines)


@pytest.mark.x86
def test_a_failed_entry_shows_the_registers(carrel, base_template):
    def spoil(vcpu):
        """Intel refuses the reserved flag, and AMD the reserved exception."""
        struct.pack_into("<I", vcpu, 0, 0)
        struct.pack_into("<QQ", vcpu, 4 + 16 * 8, 0xffffffff81234567, 0xa)
        struct.pack_into("BB", vcpu, 4 + 18 * 8 + 8 * 23 + 2 * 10 + 7 * 8 + 6 * 8, 1, 31)

    copy = carrel.folder / "spoilt"
    warm.copy_sparse(base_template, copy)
    SnapshotFile(copy).rewrite_section("vcpu", spoil)
    line = carrel("run", "--from", carrel.add_template(copy), "--", "true", status=125).error
    assert "refused the guest's state" in line
    assert re.search(r"rip=0xffffffff81234\w+ rsp=0x\w+ .* cr3=0x\w+ .* efer=0x", line)


def test_a_bug_report_has_the_host_and_a_boot_and_nothing_private(carrel, session):
    private = ["hunter2", "acme-corp", carrel.folder.name, str(BUILD), session.id]
    carrel("tenant", "create", "acme-corp")
    session.sh("echo hunter2 >/dev/console")
    done = carrel("bug-report", "--tenant", "acme-corp", timeout=60,
                  env={"CARREL_TOKEN": "hunter2", "AWS_SECRET_ACCESS_KEY": "hunter2"})
    for wanted in (os.uname().release, "cpu flags: fpu", "kvm: ", "restored and forked",
                   "$CARREL_HOME", "] Linux version"):
        assert wanted in done.text
    assert [word for word in private if word in done.text + done.stderr.decode()] == []


def flags_of(session):
    return set(session.sh("grep -m1 ^flags /proc/cpuinfo").split()[2:])


@pytest.mark.x86
def test_a_baseline_hides_newer_features_and_stays_with_the_snapshot(carrel, session):
    plain = carrel.start("--cpu-baseline", "x86-64-v1", "--memory", "128M")
    assert "sse2" in flags_of(plain) and not flags_of(plain) & (V2 | {"aes", "rdrand"})
    assert {"aes", "popcnt"} <= flags_of(session)
    plain.command("snapshot create", "plain")
    again = carrel.start("--from", "plain", spec={"cpu_baseline": "x86-64-v3"})
    assert again.inspect()["cpu_baseline"] == "x86-64-v1" and flags_of(again) == flags_of(plain)
    baselines = {row["name"]: row["cpu_baseline"]
                 for row in carrel("snapshot", "ls", "--json").json()}
    assert baselines == {"plain": "x86-64-v1", "base-ready": "host"}
    line = carrel("run", "--from", "base-ready", "--cpu-baseline", "x86-64-v3", status=125).error
    assert "has the cpu_baseline host" in line

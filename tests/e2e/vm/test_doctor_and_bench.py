"""`doctor` and `bench` where KVM works. No test asserts how long anything takes."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import scaled

EMULATED = bool(os.environ.get("CARREL_EMULATED"))


def test_doctor_knows_an_emulated_host_without_being_told(carrel):
    report = carrel("doctor", "--json", env={"CARREL_EMULATED": ""}).json()
    assert report["ok"] and report["checks"]["kvm"]["ok"]
    assert report["emulated"] == EMULATED


def test_the_verdict_on_kvm_lasts_until_a_reboot_or_a_full_check(carrel):
    verdict = carrel.home / "kvm-verdict"
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text()
    carrel("doctor", "--kvm")
    assert verdict.read_text() == boot_id

    verdict.write_text(boot_id + "it was slow")
    assert "it was slow" in carrel("doctor", "--kvm", status=1).error
    carrel("doctor")
    carrel("doctor", "--kvm")

    verdict.write_text("another boot\n" + "it was slow" * 9)
    carrel("doctor", "--kvm")


@pytest.mark.parametrize("spoil, cause", [
    ("mount -t tmpfs none /dev && touch /dev/null", "has no /dev/kvm"),
    ("mount --bind /dev/zero /dev/kvm", "cannot ask KVM"),
])
@pytest.mark.parametrize("words, status", [("doctor --kvm", 1), ("run -- true", 125)])
def test_a_host_without_kvm_gets_one_line(carrel, spoil, cause, words, status):
    done = subprocess.run(["unshare", "-rm", "sh", "-c", f'{spoil} && exec "$0" {words}',
                           carrel.program], env=carrel.env, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert cause in line and (done.returncode, done.stdout) == (status, "")


@pytest.mark.parametrize("kind", ["restore", "fork"])
def test_bench_gives_percentiles_of_its_samples(carrel, kind):
    report = carrel("bench", kind, "--runs", 3, "--memory", "64M", "--json").json()
    assert (report["benchmark"], report["emulated"]) == (kind, EMULATED)
    for summary in [report, report["stall"]] if kind == "fork" else [report]:
        fastest, middle, slowest = sorted(summary["samples_ms"])
        assert fastest > 0 and (summary["p50_ms"], summary["p99_ms"]) == (middle, slowest)
    assert list(carrel.home.iterdir()) == []


def test_bench_says_when_the_host_is_emulated(carrel):
    text = carrel("bench", "boot", "--runs", 1).text
    assert re.match(r"boot +p50 [\d.]+ ms +p99 [\d.]+ ms", text)
    assert ("emulated" in text) == EMULATED


def test_doctor_names_the_remedy_for_a_kernel_that_is_slow_to_make_a_vm(carrel):
    slowed = subprocess.run(["strace", "-o", "/dev/null", "-e", "trace=ioctl", "-e",
                             f"inject=ioctl:delay_exit={scaled(10):.0f}ms", carrel.program,
                             "doctor", "--json"], env=carrel.env, capture_output=True, check=True)
    check = json.loads(slowed.stdout)["checks"]["kvm speed"]
    assert not check["ok"] and not check["required"]
    is_remedied = "favordynmods" in Path("/proc/mounts").read_text()
    assert ("remount,favordynmods" in check["detail"]) != is_remedied

import ctypes
import os
import shutil
import struct
import subprocess
import time
import zlib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from harness import Carrel
from harness.snapshot_file import PAGE, ZEROS, SnapshotFile
from harness.vmm import Vmm
from survival import (Life, guest_memory_address, kib, replace_by_fork, snapshots, states, stored,
                      vmm_of)

MEMORY = 256 << 20
SYS_PROCESS_MADVISE, MADV_PAGEOUT = 440, 21


def test_diff_and_flat_snapshots_restore_and_pin_only_what_they_need(carrel, session):
    life = Life.start(session)
    session.command("snapshot create", "thin")
    session.command("snapshot create", "flat", "--flat")
    assert "thin" in session.command("snapshot create", "thin", status=1).error
    life.check(session)
    assert {name: (row["kind"], row["template"]) for name, row in snapshots(carrel).items()} == {
        "base-ready": ("template", None), "thin": ("diff", "base-ready"),
        "flat": ("template", None)}
    session.stop()

    assert "thin" in carrel("snapshot", "rm", "base-ready", status=1).error
    restored = carrel.start("--from", "thin")
    life.check(restored)
    carrel("snapshot", "rm", "thin")
    assert "in use" in carrel("snapshot", "rm", "base-ready", status=1).error
    restored.command("suspend")
    assert restored.id in carrel("snapshot", "rm", "base-ready", status=1).error
    restored.command("stop", "--destroy")
    carrel("snapshot", "rm", "base-ready")
    life.check(carrel.start("--from", "flat"))


def test_timers_run_in_a_snapshot_of_a_restored_guest(carrel):
    session = carrel.start("--cpus", 2)
    life = Life.start(session)
    for name in ("first", "second", "third"):
        session.command("snapshot create", name)
        session.stop()
        session = carrel.start("--from", name)
        life.check(session)
    assert [row["kind"] for row in snapshots(carrel).values()] == ["template", "diff", "diff"]


def test_timer_armed_before_a_snapshot_fires_after_it_and_a_later_one_does_not(carrel, session):
    session.sh("for s in 4 3600; do (sleep $s; touch /tmp/after-$s) >/dev/null 2>&1 & done")
    session.command("snapshot create", "armed")
    session.stop()
    restored = carrel.start("--from", "armed")
    assert restored.sh("until [ -e /tmp/after-4 ]; do sleep 0.2; done; ls /tmp/after-*",
                       timeout=6) == "/tmp/after-4"


def test_each_restore_has_the_time_and_its_own_random_bytes(carrel, base_template):
    time.sleep(max(0, base_template.stat().st_mtime + 3 - time.time()))
    seen = set()
    for _ in range(3):
        before = int(time.time())
        now, *random = carrel("run", "--from", carrel.add_template(base_template), "--", "sh", "-c",
                              "date +%s; od -An -tx1 -N16 /dev/urandom").text.split()
        assert before - 1 <= int(now) <= time.time() + 1
        seen.add(tuple(random))
    assert len(seen) == 3


def test_rollback_returns_to_the_snapshot_under_the_same_id(carrel, session):
    life = Life.start(session)
    session.command("snapshot create", "good")
    seen = set()
    for _ in range(2):
        session.sh("echo spoiled >/tmp/kept")
        session.command("rollback", "good")
        seen.add(session.sh("od -An -tx1 -N16 /dev/urandom"))
        life.check(session)
    assert len(seen) == 2

    damaged = SnapshotFile(stored(carrel, "good"))
    damaged.flip(damaged.pages_at)
    assert "altered" in session.command("rollback", "good", status=1).error
    assert "missing" in session.command("rollback", "missing", status=1).error
    life.check(session)


def test_exported_diff_runs_where_its_template_never_was(carrel, session):
    life = Life.start(session)
    session.command("snapshot create", "packed")
    session.stop()
    stream = carrel.folder / "packed.zz"
    carrel("snapshot", "export", "packed", stream)
    assert zlib.decompressobj().decompress(stream.read_bytes(), 8) == b"CARRELEX"
    with Carrel() as elsewhere:
        elsewhere("snapshot", "import", stream, "arrived")
        life.check(elsewhere.start("--from", "arrived"))


def memory_of(vmm):
    """Each page that is not all zeros, by its number."""
    with open(f"/proc/{vmm}/mem", "rb", buffering=1 << 20) as memory:
        memory.seek(guest_memory_address(vmm, MEMORY))
        pages = ((number, memory.read(PAGE)) for number in range(MEMORY // PAGE))
        return {number: data for number, data in pages if data != ZEROS}


def differing_pages(one, other):
    return {page for page in one | other if one.get(page, ZEROS) != other.get(page, ZEROS)}


def test_grandchilds_restored_snapshot_equals_its_memory(carrel, session, base_template):
    """In each generation the vCPU writes pages, and so do devices: vsock input and disk reads."""
    for generation, program in enumerate(["curl", "busybox", "openssl"]):
        if generation > 0:
            session = replace_by_fork(session)
        session.sh(f"cat >/tmp/{program}; md5sum /usr/bin/{program}", input=os.urandom(300_000))
    session.command("pause")
    session.command("snapshot create", "last")
    memory = memory_of(vmm_of(session))

    diff = SnapshotFile(stored(carrel, "last"))
    assert not diff.flat and diff.index_count > 900_000 // PAGE
    on_disk = dict(SnapshotFile(base_template).pages()) | dict(diff.pages())
    assert differing_pages(memory, on_disk) == set()
    with ExitStack() as cleanup, open(base_template, "rb") as under, open(diff.path, "rb") as over:
        restored = Vmm(cleanup).restore(under, over, paused=True)
        assert differing_pages(memory, memory_of(restored.pid)) == set()


@contextmanager
def swap_space(folder):
    if len(Path("/proc/swaps").read_text().splitlines()) > 1:
        yield
        return
    file = folder / "swap"
    with open(file, "wb") as space:
        os.fchmod(space.fileno(), 0o600)
        os.posix_fallocate(space.fileno(), 0, 64 << 20)
    subprocess.run(["/sbin/mkswap", "-q", file], check=True)
    subprocess.run(["/sbin/swapon", file], check=True)
    try:
        yield
    finally:
        subprocess.run(["/sbin/swapoff", file], check=True)


def page_out(vmm):
    span = struct.pack("PN", guest_memory_address(vmm, MEMORY), MEMORY)
    pidfd = os.pidfd_open(vmm)
    ctypes.CDLL(None).syscall(SYS_PROCESS_MADVISE, pidfd, span, ctypes.c_size_t(1), MADV_PAGEOUT, 0)
    os.close(pidfd)


def test_diff_holds_pages_that_were_swapped_out(carrel, session):
    life = Life.start(session)
    session.command("pause")
    vmm = vmm_of(session)
    with swap_space(carrel.folder):
        page_out(vmm)  # Up to Linux 6.1 at least, this spares the pages that were used lately.
        page_out(vmm)
        assert kib(vmm, "VmSwap") > 1024
        session.command("snapshot create", "swapped")
        session.stop()
    life.check(carrel.start("--from", "swapped"))


@pytest.mark.x86  # arm64 has no hole there, and its kernel fills memory from the bottom.
def test_diff_holds_memory_above_3_gib(carrel):
    booted = carrel.start("--memory", "4G", timeout=60)
    booted.command("snapshot create", "large", timeout=60)
    booted.stop()
    session = carrel.start("--from", "large")
    mark = os.urandom(PAGE)
    before = session.sh("cat >/tmp/marked; md5sum /tmp/marked", input=mark * 64)
    session.command("snapshot create", "high")
    session.stop()
    marked = [page for page, data in SnapshotFile(stored(carrel, "high")).pages() if data == mark]
    assert max(marked) * PAGE >= 3 << 30
    assert carrel.start("--from", "high").sh("md5sum /tmp/marked") == before


@pytest.fixture(scope="module")
def diff(shared_carrel, base_template):
    session = shared_carrel.restore(base_template)
    session.command("snapshot create", "whole")
    session.stop()
    return stored(shared_carrel, "whole")


def claim_itanium(cpuid):
    """Sets the CPUID bit that says so. No host that runs KVM has it."""
    for at in range(4, len(cpuid), 24):
        if struct.unpack_from("<I", cpuid, at) == (1,):
            cpuid[at + 23] |= 0x40


def change_counter_frequency(board):
    board[4] ^= 1


def change_processor_model(vcpu):
    main_id = struct.pack("<Q", 0x603000000013c000)
    vcpu[vcpu.index(main_id) + len(main_id) + 1] ^= 1


def add_unknown_feature(vcpu):
    """Sets the field for AES in ID_AA64ISAR0_EL1 to a value that no processor has."""
    features = struct.pack("<Q", 0x603000000013c030)
    vcpu[vcpu.index(features) + len(features)] |= 0x70


def forged(mark, section, change, reason):
    return pytest.param(lambda file: file.rewrite_section(section, change), reason, marks=mark)


@pytest.mark.parametrize("damage, reason", [
    (lambda file: os.truncate(file.path, file.pages_at + PAGE), "cut off"),
    (lambda file: file.flip(file.state_at + 100), "machine state was altered"),
    (lambda file: file.flip(file.pages_at + 100), "was altered"),
    (lambda file: file.write(8, b"\2"), "needs a newer Carrel"),
    forged(pytest.mark.x86, "cpuid", claim_itanium, "features that this host lacks"),
    forged(pytest.mark.arm64, "arm64", change_counter_frequency, "the snapshot's counter runs at"),
    forged(pytest.mark.arm64, "vcpu", change_processor_model, "another model of processor"),
    forged(pytest.mark.arm64, "vcpu", add_unknown_feature, "other features than this host"),
], ids=["cut", "state", "page", "newer", "feature", "counter", "model", "arm64-feature"])
def test_restore_refuses_with_the_reason(shared_carrel, diff, damage, reason):
    damage(SnapshotFile(shutil.copy(diff, diff.with_name("damaged"))))
    error = shared_carrel("run", "--from", "damaged", "--", "true", status=125).error
    assert reason in error
    assert states(shared_carrel) == {}

"""The machine under a guest whose only program is tests/vmm/ticker.c."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import BUILD
from harness.snapshot_file import SnapshotFile
from harness.vmm import ENDED, PAUSE, RESUME, Refused, Vmm
from support.common import ARCH

CPUS = 2


@pytest.fixture(scope="module")
def initramfs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ticker")
    shutil.copy(BUILD / "tests/vmm/ticker", folder / "init")
    with open(folder / "initramfs", "wb") as archive:
        subprocess.run(["busybox", "cpio", "-o", "-H", "newc"], input=b"init\n", stdout=archive,
                       cwd=folder, check=True)
    return folder / "initramfs"


@pytest.fixture
def vmm():
    with ExitStack() as cleanup:
        yield lambda: Vmm(cleanup)


@pytest.fixture(scope="module")
def template(initramfs):
    with ExitStack() as cleanup:
        booted = Vmm(cleanup).boot(initramfs, cpus=CPUS)
        ticks(booted)
        file = booted.snapshot(flat=True)
        booted.stop()
        yield file


def ticks(guest, cpus=CPUS, each=3):
    """Waits for ticks from every CPU, which shows that its timer works. Returns the last time."""
    seen = {cpu: [] for cpu in range(cpus)}
    while min(map(len, seen.values())) < each:
        if tick := re.fullmatch(r"tick (\d) (\d+) (\w+)", guest.line()):
            assert tick[3] == "ok"
            seen[int(tick[1])].append(int(tick[2]))
    assert all(times == sorted(times) for times in seen.values())
    return max(times[-1] for times in seen.values()) / 1000


def greeting(guest):
    """A quiet boot prints nothing before it."""
    line = guest.line()
    assert line.startswith("up ")
    return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}


def test_the_largest_machine_boots_and_forks(vmm, initramfs):
    guest = vmm().boot(initramfs, mib=16 << 10, cpus=8)
    found = greeting(guest)
    assert found["cpus"] == 8 and 15 << 10 < found["mib"] < 16 << 10
    (clone,) = guest.fork()
    guest.stop()
    ticks(clone, cpus=8, each=2)


@pytest.mark.parametrize("command_line, cause, last_words", [
    ("mode=panic", "the guest's kernel panicked", b"Kernel panic"),
    ("mode=reboot", "the guest rebooted", b"Restarting"),
    ("mode=poweroff", "the guest powered off", b"Power down" if ARCH == "arm64" else b"halted"),
    pytest.param("mode=reboot reboot=t", "the guest had a triple fault", b"Restarting",
                 marks=pytest.mark.x86),
])
def test_a_guest_ends_with_the_cause(vmm, initramfs, command_line, cause, last_words):
    guest = vmm().boot(initramfs, cpus=CPUS, command_line=command_line)
    kind, why = guest.receive()
    assert (kind, why.decode().partition(" (")[0]) == (ENDED, cause)
    assert last_words in guest.console.read()
    assert guest.channel.recv(1) == b""


@pytest.mark.parametrize("size, cause", [
    ({"cpus": 0}, "1 to 8 vCPUs"), ({"cpus": 9}, "1 to 8 vCPUs"), ({"mib": 63}, "from 64 MiB")])
def test_an_impossible_machine_is_refused(vmm, initramfs, size, cause):
    with pytest.raises(Refused, match=cause):
        vmm().boot(initramfs, **size)


def test_timers_work_in_snapshots_of_restored_guests(vmm, template):
    diff, before = None, 0
    for _ in range(5):
        guest = vmm().restore(template, diff)
        now = ticks(guest)
        assert now > before
        diff, before = guest.snapshot(), now
        guest.stop()


def test_the_clocks_move_on_by_the_time_asleep(vmm, template):
    asleep = 88000  # About a day, and one that arm64 does not shorten.
    guest = vmm().restore(template, advance_seconds=asleep)
    assert asleep < ticks(guest) < asleep + 3600
    diff = guest.snapshot()
    guest.stop()
    assert asleep < ticks(vmm().restore(template, diff)) < asleep + 3600


def test_the_scheduler_keeps_time_through_a_sleep_of_hours(vmm, template):
    """Together, these would wrap an arm64 scheduler's time around to 48 minutes before."""
    diff = None
    for asleep in (4000, 6000):
        guest = vmm().restore(template, diff, advance_seconds=asleep)
        ticks(guest)
        diff = guest.snapshot()
        guest.stop()


def test_a_guest_that_has_not_run_since_its_restore_can_be_copied(vmm, template):
    paused = vmm().restore(template, advance_seconds=60, paused=True)
    diff, flat = paused.snapshot(), paused.snapshot(flat=True)
    (child,) = paused.fork(paused=True)
    (grandchild,) = child.fork()
    assert paused.console.read() is None and child.console.read() is None
    for guest in (paused, child):
        guest.call(RESUME)
    for guest in (paused, child, grandchild):
        assert ticks(guest) > 60
        guest.stop()
    for files in ((template, diff), (flat,)):
        assert ticks(vmm().restore(*files)) > 60


def test_a_paused_guest_is_silent_until_resumed(vmm, template):
    guest = vmm().restore(template)
    ticks(guest)
    guest.call(PAUSE)
    guest.call(PAUSE)
    guest.forget_output()
    ticks(guest.fork()[0])
    assert guest.console.read() is None
    guest.call(RESUME)
    ticks(guest)


def test_a_guest_runs_on_after_a_failed_snapshot(vmm, template):
    guest = vmm().restore(template)
    with tempfile.NamedTemporaryFile() as file, open(file.name, "rb") as read_only:
        with pytest.raises(Refused):
            guest.snapshot(file=read_only)
    guest.forget_output()
    ticks(guest)


def test_a_guest_does_not_fork_unless_its_disk_is_frozen(vmm, initramfs):
    with tempfile.TemporaryFile() as volume:
        volume.truncate(1 << 20)
        guest = vmm().boot(initramfs, volumes=[volume])
    with pytest.raises(Refused, match="malformed request"):
        guest.fork()


def holdings(guest):
    folder = Path(f"/proc/{guest.pid}")
    status = dict(line.split(":\t") for line in (folder / "status").read_text().splitlines())
    return {"descriptors": len(os.listdir(folder / "fd")),
            "mappings": len((folder / "maps").read_text().splitlines()),
            **{name: int(status[name].split()[0])
               for name in ("PPid", "Seccomp_filters", "Threads", "VmSize")}}


def test_nothing_accumulates_over_a_hundred_generations(vmm, template):
    guest = vmm().restore(template)
    found = []
    for generation in range(1, 101):
        parent, (guest,) = guest, guest.fork()
        parent.stop()
        if generation in (10, 100):
            ticks(guest)
            found.append(holdings(guest))
    assert found[1].pop("VmSize") - found[0].pop("VmSize") < 256  # KiB: one step of the heap
    assert found[0] == found[1]
    assert found[1]["PPid"] == os.getpid()


def test_clones_run_beside_their_parent_holding_nothing_of_its(vmm, template):
    def links(guest):
        targets = {os.readlink(fd) for fd in Path(f"/proc/{guest.pid}/fd").iterdir()
                   if int(fd.name) > 2}
        return {target for target in targets if target.startswith(("socket:", "pipe:"))}

    parent = vmm().restore(template)
    family = [parent, *parent.fork(3)]
    for guest in family:
        ticks(guest)
    held = [links(guest) for guest in family]
    assert [len(each) for each in held] == [3] * 4 and len(set().union(*held)) == 12


def check_registers_across_copies(vmm, guest, cpus):
    ticks(guest, cpus)
    flat = guest.snapshot(flat=True)
    guest.stop()
    restored = vmm().restore(flat)
    ticks(restored, cpus)
    (clone,) = restored.fork()
    restored.stop()
    ticks(clone, cpus)


def test_busy_cpus_keep_their_registers_and_their_counters_in_step(vmm, initramfs):
    check_registers_across_copies(vmm, vmm().boot(initramfs, cpus=CPUS, command_line="mode=spin"),
                                  CPUS)


@pytest.mark.xsave
def test_avx_registers_survive_a_snapshot_and_a_fork(vmm, initramfs):
    guest = vmm().boot(initramfs, command_line="mode=spin")
    assert greeting(guest)["avx"]
    check_registers_across_copies(vmm, guest, 1)


def copied_kib(guest):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{guest.pid}/status").read_text())[1])


def test_a_working_set_is_mapped_when_the_guest_first_runs(vmm, template):
    flat = vmm().restore(template, paused=True).snapshot(flat=True)
    recorder = vmm().restore(flat, paused=True)
    before = copied_kib(recorder)
    recorder.call(RESUME)
    ticks(recorder)
    recorder.record_working_set(flat)
    written = copied_kib(recorder) - before
    recorder.stop()

    guest = vmm().restore(flat, paused=True)
    before = copied_kib(guest)
    guest.call(RESUME)
    assert copied_kib(guest) - before > written / 2 > 0
    ticks(guest)


def test_snapshot_create_gives_a_template_a_working_set(carrel, base_template):
    carrel("snapshot", "verify", carrel.add_template(base_template))
    assert {stage for *_, stage in SnapshotFile(base_template).working_set()} == {0, 1}
    # The kernel would add each page's 15 neighbours.
    read = [count for _, count, written, _ in SnapshotFile(base_template).working_set()
            if not written]
    assert sum(read) < 6 * len(read)

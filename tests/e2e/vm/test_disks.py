"""Disks that fork, under a real ext4. e2fsprogs checks what is left on the host."""

import os
import signal
import subprocess

import pytest

from harness import ASSETS, wait_until
from survival import children_of, supervisor_of, wait_for_end

DATA = {"name": "data", "path": "/data", "size": "64M"}
SPEC = {"memory": "96M", "volumes": [DATA]}
UNCACHED = "sync; echo 3 >/proc/sys/vm/drop_caches; "


def exported(carrel):
    path = carrel.folder / "volume.ext4"
    path.unlink(missing_ok=True)
    carrel("volume", "export", "data", path)
    return path


def fsck(path):
    done = subprocess.run(["/sbin/e2fsck", "-fn", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def text_in(path, name):
    return subprocess.run(["/sbin/debugfs", "-R", f"cat {name}", path], capture_output=True,
                          text=True).stdout.strip()


def test_each_fork_sees_only_its_own_writes_and_the_volume_gets_the_winners(carrel, base_template):
    first = carrel.restore(base_template, spec={"volumes": [DATA]})
    first.sh("echo first >/data/who; sync; echo cached >/data/unflushed")
    forks = first.fork(3)
    for fork in forks:
        fork.sh(f"echo {fork} >/data/who; sync")
    for session in first, *forks:
        assert session.sh(UNCACHED + "cat /data/who /data/unflushed").split() == [
            "first" if session is first else session.id, "cached"]
    forks[1].command("promote")
    forks[1].sh("echo last >/data/late")
    first.sh("echo too-late >/data/who; sync")
    carrel("stop", forks[1], first)
    volume = carrel.home / "tenants/default/volumes/data"
    fsck(volume)
    assert (text_in(volume, "who"), text_in(volume, "late")) == (forks[1].id, "last")


@pytest.mark.slow
def test_a_root_on_disk_holds_more_than_memory_through_every_kind_of_sleep(carrel):
    check = UNCACHED + "md5sum /big; cat /mark"
    session = carrel.start("--memory", "64M", "--root-disk", "256M", "--idle-after", "2s")
    session.sh("head -c 1048576 /dev/urandom >/tmp/piece; echo old >/mark; "
               "for i in $(seq 80); do echo $i; cat /tmp/piece; done >/big", timeout=60)
    before = session.sh(check, timeout=60)
    session.command("snapshot create", "rooted")
    session.sh("echo new >/mark; sync")
    wait_until(lambda: session.inspect()["state"] == "idle", "it is idle")
    session.command("suspend")
    session.command("resume")
    assert session.sh(UNCACHED + "cat /mark") == "new"
    session.command("rollback", "rooted")
    assert session.sh(UNCACHED + "cat /mark") == "old"
    session.command("stop", "--destroy")

    carrel("snapshot", "export", "rooted", carrel.folder / "export", timeout=60)
    carrel("snapshot", "rm", "rooted")
    assert list((carrel.home / "tenants/default/layers").iterdir()) == []
    carrel("snapshot", "import", carrel.folder / "export", "copy", timeout=60)
    assert carrel.start("--from", "copy").sh(check, timeout=60) == before


def test_a_volume_that_has_moved_on_takes_the_place_of_the_snapshots_disk(carrel):
    seed = carrel.start(spec=SPEC)
    seed.sh("echo saved >/data/file")
    seed.command("snapshot create", "quiet")
    seed.sh("cd /data; setsid sleep 1000 </dev/null >/dev/null 2>&1 &")
    seed.command("snapshot create", "busy")
    seed.sh("echo newer >/data/file")
    seed.stop()

    def run(snapshot, spec, **options):
        return carrel("run", "--from", snapshot, "--spec", carrel.write_spec(spec), "--", "cat",
                      "/data/file", **options)

    assert "a program is using its folder" in run("busy", SPEC, status=125).error
    assert run("busy", {}).text == "saved"
    assert run("quiet", SPEC).text == "newer"
    fsck(exported(carrel))


def test_a_template_of_a_kernel_with_acpi_takes_volumes(carrel):
    seed = carrel.start("--kernel", ASSETS / "stock/vmlinux", "--memory", "128M", timeout=60)
    seed.command("snapshot create", "stock")
    volumes = [DATA | {"name": name, "path": f"/{name}"} for name in "abcd"]
    session = carrel.start("--from", "stock", spec={"volumes": volumes})
    session.sh("for name in a b c d; do echo $name >/$name/file; done")
    session.stop()
    assert [text_in(carrel.home / "tenants/default/volumes" / name, "file")
            for name in "abcd"] == list("abcd")


def test_a_full_host_disk_is_an_io_error_in_one_fork_and_spoils_no_other(carrel):
    tenant = carrel.home / "tenants/default"
    tenant.mkdir(parents=True, mode=0o700)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "small", tenant], check=True)
    try:
        first = carrel.start(spec=SPEC)
        digest = first.sh("head -c 2000000 /dev/urandom >/data/file; sync; md5sum </data/file")
        greedy, quiet = first.fork(2)
        assert "I/O error" in greedy.sh(
            "dd if=/dev/zero of=/data/file bs=1M count=40 conv=notrunc,fsync 2>&1 | head -n 1"
        ).replace("Input/output error", "I/O error")
        greedy.stop()
        wait_until(lambda: os.statvfs(tenant).f_bavail > 1000, "its layer is removed")
        for session in first, quiet:
            assert session.sh(UNCACHED + "md5sum </data/file") == digest
        carrel("stop", quiet, first)
        fsck(tenant / "volumes/data")
    finally:
        subprocess.run(["umount", "--lazy", tenant], check=True)


def test_kill_9_while_forks_write_keeps_each_flushed_write(carrel):
    first = carrel.start(spec=SPEC)
    first.sh("cd /data; setsid sh -c 'while :; do echo $((n += 1)) >>log; sync log; "
             "echo $n >/tmp/next; mv /tmp/next /tmp/flushed; done' </dev/null >/dev/null 2>&1 &")
    leader = first
    for _ in range(3):
        leader = leader.fork(2)[0]
        leader.command("promote")
    flushed = int(leader.sh("until [ -s /tmp/flushed ]; do sleep 0.1; done; cat /tmp/flushed"))
    supervisor = supervisor_of(first)
    processes = {supervisor} | children_of(supervisor)
    os.kill(supervisor, signal.SIGKILL)
    wait_for_end(processes)
    log = carrel("run", "--spec", carrel.write_spec(SPEC), "--", "cat", "/data/log").text.split()
    assert len(log) >= flushed and log == [str(number + 1) for number in range(len(log))]
    fsck(carrel.home / "tenants/default/volumes/data")

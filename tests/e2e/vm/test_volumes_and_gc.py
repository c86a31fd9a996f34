import os
import shutil
import signal
import subprocess

from survival import children_of, files_in, resume, states, supervisor_of, wait_for_end

SPEC = {"memory": "64M", "volumes": [{"name": "data", "path": "/data", "size": "32M"}]}


def crash(session):
    supervisor = supervisor_of(session)
    processes = {supervisor} | children_of(supervisor)
    os.kill(supervisor, signal.SIGKILL)
    wait_for_end(processes)


def second_holder_is_told(carrel):
    return carrel("run", "--spec", carrel.write_spec(SPEC), "--", "true", status=125).error


def test_volume_outlasts_sessions_and_has_one_holder_at_a_time(carrel):
    session = carrel.start(spec=SPEC)
    digest = session.sh("head -c 300000 /dev/urandom >/data/file; md5sum /data/file")
    assert "held by a running session" in second_holder_is_told(carrel)

    session.command("suspend")
    assert session.id in second_holder_is_told(carrel)
    resume(session)
    session.sh("echo never synced >/data/late")
    session.command("stop", "--destroy")
    subprocess.run(["/sbin/e2fsck", "-fn", carrel.home / "tenants/default/volumes/data"],
                   check=True, capture_output=True)
    assert carrel("run", "--spec", carrel.write_spec(SPEC), "--", "sh", "-c",
                  "md5sum /data/file; cat /data/late").text == f"{digest}\nnever synced"


def test_flushed_write_survives_a_crash_and_the_old_memory_cannot_meet_the_new_disk(carrel):
    session = carrel.start(spec=SPEC)
    session.command("suspend")
    resume(session)
    session.sh("echo flushed | dd of=/data/file conv=fsync")
    crash(session)
    assert states(carrel) == {session.id: "crashed"}
    assert "memory is lost, but not its volumes" in session.command("resume", status=1).error
    recovered = carrel("run", "--resume", session, "--recover", "--", "cat", "/data/file")
    assert recovered.text == "flushed" and "starts anew" in recovered.error


def read_from_disk(carrel, path):
    """As e2fsprogs finds it in the volume's file, once the journal has been played."""
    copy = shutil.copy(carrel.home / "tenants/default/volumes/data", carrel.folder)
    assert subprocess.run(["/sbin/e2fsck", "-yE", "journal_only", copy],
                          capture_output=True).returncode == 0
    return subprocess.run(["/sbin/debugfs", "-R", f"cat {path}", copy], capture_output=True,
                          text=True).stdout.strip()


def test_suspending_flushes_a_volume_and_destroying_loses_no_write(carrel):
    session = carrel.start(spec=SPEC | {"on_exit": "suspend"})
    session.sh("echo before >/data/one; sync; echo after >/data/one")
    session.stop()
    assert read_from_disk(carrel, "/one") == "after"

    # The guest cannot flush now, so the write stays in the saved memory alone.
    resume(session)
    session.sh("echo last >/data/two; rm /run/carrel/carrel-init")
    session.stop()
    assert read_from_disk(carrel, "/two") == ""
    assert session.command("stop", "--destroy").stderr == b""
    assert states(carrel) == {} and read_from_disk(carrel, "/two") == "last"


def test_gc_removes_what_a_crash_left_and_nothing_else(carrel, base_template):
    running, sleeping = (carrel.restore(base_template) for _ in range(2))
    running.command("snapshot create", "kept")
    sleeping.command("suspend")

    def files():
        return {path for path in files_in(carrel.home) if "audit" not in path.parts}

    before = files()
    crashed = carrel.restore(base_template)
    crashed.fork()
    crash(crashed)
    assert files() > before
    assert crashed.id in carrel("gc").text
    assert files() == before
    assert carrel("gc").text == ""

    resume(sleeping)
    assert [each.sh("echo here") for each in (running, sleeping)] == ["here"] * 2
    assert carrel("audit", crashed, "--json").json_lines()

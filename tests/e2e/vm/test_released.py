"""What Carrel 0.1.0 (commit 9565751) stored of a real guest must keep running. Never change
released/0.1.0.tar.xz; for a later release, have released/make write another beside it.

The guest has two vCPUs, 64 MiB and every device. It was made in an emulated host, whose processor
tools/test gives these tests again. It holds Carrel's two guest programs, the tuned kernel as built
from Debian's linux-source-6.12, and Debian's busybox-static 1.35.0. Those last two are under the
GPL, version 2."""

import subprocess
import zlib
from pathlib import Path

import pytest
from harness import wait_until

pytestmark = pytest.mark.released
ARCHIVE = Path(__file__).with_name("released") / "0.1.0.tar.xz"


@pytest.fixture(scope="module")
def old(shared_carrel):
    subprocess.run(["tar", "--extract", "--no-same-owner", "--file", ARCHIVE, "--directory",
                    shared_carrel.folder], check=True)
    return shared_carrel


@pytest.fixture
def site(serve):
    return serve({"/": "today"})


def check_processes(session, mark):
    """Each counter is where it was, and goes on: so both vCPUs run, and their timers."""
    assert session.sh("cat /tmp/mark; nproc").split() == [mark, "2"]
    assert session.sh("cat /run/carrel/session") == session.id
    for cpu in 0, 1:
        before = len(session.sh(f"cat /tmp/count{cpu}").split())
        counted = wait_until(
            lambda: len(now := session.sh(f"cat /tmp/count{cpu}").split()) > before and now,
            f"vCPU {cpu} counts on")
        assert counted == [str(number + 1) for number in range(len(counted))]


def check_devices(session, site):
    def balloon_interrupts():
        return session.sh("grep virtio3 /proc/interrupts")

    assert session.sh("echo 3 >/proc/sys/vm/drop_caches; tail -n 1 /numbers") == "10000"
    assert session.sh(f"wget -qO- {site.origin}/") == "today"
    assert session.sh("head -c 4096 /dev/hwrng | wc -c") == "4096"
    assert "virtual machine fork" in session.sh("dmesg")  # The generation id has changed.
    session.sh("echo through-the-port >/dev/console")
    wait_until(lambda: "through-the-port" in session.command("logs").text, "the console works")
    before = balloon_interrupts()
    session.sh("head -c 8000000 /dev/zero >/tmp/big; rm /tmp/big")
    wait_until(lambda: balloon_interrupts() != before, "free pages are reported")


def test_a_template_runs_with_every_device_and_forks(old, site):
    old("snapshot", "verify", "template")
    session = old.start("--from", "template", spec={"egress": [site.egress()]})
    check_processes(session, "template")
    check_devices(session, site)
    (fork,) = session.fork()
    check_processes(fork, "template")
    old("stop", session, fork)


def test_a_diff_runs_and_is_saved_again_over_its_old_template(old):
    session = old.start("--from", "diff")
    check_processes(session, "diff")
    session.sh("echo newer >/tmp/mark")
    session.command("snapshot create", "newer")
    session.stop()
    check_processes(session := old.start("--from", "newer"), "newer")
    session.stop()
    rows = {row["name"]: row for row in old("snapshot", "ls", "--json").json()}
    assert (rows["diff"]["made_by"], rows["newer"]["template"]) == ("0.1.0", "template")
    assert rows["newer"]["made_by"] != rows["newer"]["booted_by"] == "0.1.0"


def test_an_export_is_imported_and_runs(old):
    export = zlib.compress((old.folder / "export.inflated").read_bytes(), 1)
    old("snapshot", "import", "-", "imported", input=export)
    check_processes(session := old.start("--from", "imported"), "diff")
    session.stop()


def test_an_old_template_says_that_it_cannot_be_given_a_volume(old):
    spec = old.write_spec({"from": "template", "volumes": [{"name": "new", "path": "/new"}]})
    assert "0.1.0 booted cannot be given a volume" in old("run", "--spec", spec, status=125).error


def test_a_session_with_a_volume_resumes_and_keeps_its_writes(old, site):
    session = old.start("--resume", "with-volume", spec={"egress": [site.egress()]})
    check_processes(session, "template")
    check_devices(session, site)
    session.sh("echo later >/data/three")
    (fork,) = session.fork()
    assert fork.sh("echo fork >/data/one; sync; cat /data/two") == "cached"
    fork.stop()
    session.command("suspend")
    session.command("resume")
    session.command("audit", "--verify")
    session.command("stop", "--destroy")
    volume = old.home / "tenants/default/volumes/data"
    for name, text in {"one": "flushed", "two": "cached", "three": "later"}.items():
        assert subprocess.run(["/sbin/debugfs", "-R", f"cat {name}", volume], capture_output=True,
                              text=True).stdout == f"{text}\n"

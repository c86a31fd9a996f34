"""What `gc` removes of the shared images and the audit logs, and what it must not."""

import fcntl
import os
import shutil
import subprocess
import time

import pytest
from harness import wait_until
from harness.standin import StandIn

REMOVED = "an old build of the shared image base"


class Assets:
    """Laid out as `image build base` does for an installed Carrel."""

    def __init__(self, carrel):
        self.images = carrel.folder / "assets/images"
        self.copies = self.images / ".base.erofs.copies"
        self.copies.mkdir(parents=True)
        (carrel.folder / "assets/vmlinux").touch()
        (carrel.folder / "empty").mkdir()
        self.env = {"CARREL_ASSETS": str(self.images.parent),
                    "XDG_STATE_HOME": str(carrel.folder / "state")}

    def build(self, name):
        subprocess.run(["mkfs.erofs", "--quiet", self.copies / name, self.images / "../../empty"],
                       check=True)
        (self.images / "base.erofs").unlink(missing_ok=True)
        (self.images / "base.erofs").symlink_to(f"{self.copies.name}/{name}")

    def builds(self):
        return sorted(path.name for path in self.copies.iterdir())


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        yield carrel


@pytest.fixture
def assets(carrel):
    assets = Assets(carrel)
    carrel.env |= assets.env
    assets.build("first")
    return assets


def test_an_old_shared_build_goes_once_no_tenant_needs_it(carrel, assets):
    session = carrel.boot("--tenant", "other", "--name", "agent")
    assets.build("second")
    assets.build("third")
    assert carrel("gc").text == REMOVED and assets.builds() == ["first", "third"]
    session.command("suspend")
    wait_until(lambda: not carrel.processes(), "its supervisor has gone")
    assert carrel("gc").text == ""
    session.command("resume")
    session.command("snapshot create", "ready")
    session.command("stop", "--destroy")
    wait_until(lambda: not carrel.processes(), "its supervisor has gone")
    assert carrel("gc").text == ""
    carrel("snapshot", "rm", "ready", "--tenant", "other")
    with open(assets.copies / "first"):
        assert carrel("gc").text == ""
    assert carrel("gc").text == REMOVED and assets.builds() == ["third"]


def test_another_home_keeps_the_build_that_it_needs(carrel, assets):
    with StandIn() as other:
        other.env |= assets.env
        session = other.boot()
        session.command("snapshot create", "ready")
        session.stop()
        wait_until(lambda: not other.processes(), "its supervisor has gone")
        assets.build("second")
        assert carrel("gc").text == ""
        other("snapshot", "verify", "ready")
        shutil.rmtree(other.home)
        assert carrel("gc").text == REMOVED


def test_audit_logs_go_only_when_asked_and_only_those_that_are_over(carrel):
    logs = carrel.home / "tenants/default/audit"
    for name in "old", "recent":
        carrel.boot("--name", name).stop()
    carrel.boot("--name", "asleep").command("suspend")
    carrel.boot("--name", "running")
    for name in "old", "asleep", "running":
        os.utime(logs / f"{name}.jsonl", (time.time() - 31 * 86400,) * 2)
    assert carrel("gc").text == ""
    assert "needs a unit" in carrel("gc", "--audit-older-than", 30, status=2).error
    assert carrel("gc", "--audit-older-than", "32d").text == ""
    assert carrel("gc", "--audit-older-than", "30d").text == "the audit log of old"
    assert {path.stem for path in logs.glob("*.jsonl")} == {"recent", "asleep", "running"}


def test_a_pruned_log_of_a_fork_is_not_reported_as_missing(carrel):
    parent = carrel.boot()
    (fork,) = parent.fork()
    fork.stop()
    assert carrel("gc", "--audit-older-than", "1d").text == ""
    log = carrel.home / f"tenants/default/audit/{fork}.jsonl"
    log.rename(carrel.folder / "aside")
    assert "is missing" in parent.command("audit", "--tree", status=1).error
    (carrel.folder / "aside").rename(log)
    assert carrel("gc", "--audit-older-than", "0s").text == f"the audit log of {fork}"
    parent.command("audit", "--tree")


def test_a_copy_that_a_crash_left_unfinished_goes_and_one_in_progress_stays(carrel):
    folder = carrel.home / "tenants/default/snapshots"
    folder.mkdir(parents=True)
    (folder / ".draft-left").touch()
    with open(folder / ".draft-busy", "w+") as busy:
        fcntl.flock(busy, fcntl.LOCK_SH)
        assert "an unfinished file" in carrel("gc").text
    assert os.listdir(folder) == [".draft-busy"]

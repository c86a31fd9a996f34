"""Clauses of docs/security.md that take a real guest, and that no test of a feature covers."""

import os
import signal
from pathlib import Path

from harness import wait_until
from survival import children_of, supervisor_of, wait_for_end


def test_forks_of_a_booted_guest_share_no_writes(carrel):
    session = carrel.start("--image", "base", "--memory", "128M")
    session.sh("echo 0 >/note")
    for each in [*session.fork(2), session]:
        assert each.sh("cat /note && echo 1 >/note") == "0"


def test_a_vmm_that_would_never_exit_by_itself_dies_with_the_supervisor(session):
    session.fork()
    supervisor = supervisor_of(session)
    vmms = children_of(supervisor, "carrel-vmm")
    assert len(vmms) == 2
    freezer = Path(f"/sys/fs/cgroup/carrel-test-{supervisor}")
    freezer.mkdir()
    try:
        for pid in vmms:
            (freezer / "cgroup.procs").write_text(str(pid))
        (freezer / "cgroup.freeze").write_text("1")
        wait_until(lambda: "frozen 1" in (freezer / "cgroup.events").read_text(), "they are frozen")
        os.kill(supervisor, signal.SIGKILL)
        wait_for_end(vmms)
    finally:
        (freezer / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (freezer / "cgroup.events").read_text())
        freezer.rmdir()

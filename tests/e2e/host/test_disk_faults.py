"""kill -9, and a full disk, at each step of each operation that changes a session's disks. The
session has two volumes, which must move together."""

import os
import subprocess
from contextlib import suppress

import pytest
from harness import RpcError, wait_until
from harness.disk_files import number_on
from harness.faults import CALLS, FULL, KILL, call_that_met, steps_in, traced
from life.tracer import TracedHost
from life.walker import family, is_alive
from test_disks import crash, layers, read, tenant, write

NAMES = ["one", "two"]
SPEC = {"volumes": [{"name": name, "path": f"/{name}", "size": "16M"} for name in NAMES]}
OLD, NEW = 1, 2


class Scene:
    """The volumes hold OLD. A fork holds NEW, and so does the snapshot `new` of it."""

    def __init__(self, host, operation):
        self.host, self.operation = host, operation
        self.first = host.boot("--name", "first", spec=SPEC)
        write(self.first, OLD)
        self.fork = None
        if operation in ("promote", "rollback"):
            (self.fork,) = self.first.fork()
            write(self.fork, NEW)
        if operation == "rollback":
            self.fork.command("snapshot create", "new")
        self.pid = self.first.inspect()["pid"]

    def operate(self):
        """Whether it succeeded."""
        method, params = {"fork": ("fork", {}), "snapshot": ("snapshot.create", {"name": "taken"}),
                          "promote": ("promote", {"id": str(self.fork)}),
                          "rollback": ("rollback", {"snapshot": "new"}),
                          "suspend": ("suspend", {})}[self.operation]
        with suppress(RpcError, AssertionError, ConnectionError), self.first.control() as control:
            return control.call(method, **params) is not None
        return False

    def volumes(self):
        self.host("volume", "ls")  # Whoever comes next completes an interrupted move.
        (number,) = {number_on(tenant(self.host), name) for name in NAMES}
        return number

    def check_survivors(self, succeeded):
        """Each guest's memory matches its disks, and the volumes follow the right one."""
        if self.operation == "suspend" and succeeded:
            self.first.command("resume")
        moved = succeeded and self.operation in ("promote", "rollback")
        assert self.volumes() == (NEW if moved else OLD)
        assert read(self.first) == (NEW if moved and self.operation == "rollback" else OLD)
        leader = self.fork if moved and self.operation == "promote" else self.first
        write(leader, 7)
        assert self.volumes() == 7

    def check_remains(self, succeeded):
        moves = self.operation in ("promote", "rollback")
        assert self.volumes() in ({NEW} if moves and succeeded else {OLD, NEW if moves else OLD})
        if self.first.command("resume", status=None).status == 0:
            assert self.operation == "suspend" and read(self.first) == OLD
        else:
            assert not (self.operation == "suspend" and succeeded)
            assert read(self.host.boot(spec=SPEC)) == self.volumes()

    def clear(self):
        expected = self.volumes()
        for row in self.host("snapshot", "ls", "--json").json():
            session = self.host.start("--from", row["name"])
            assert read(session) == {"taken": OLD, "new": NEW}[row["name"]]
        self.host("stop", "--destroy", *(row["id"] for row in self.host("ls", "--json").json()))
        wait_until(lambda: not self.host.processes(), "each supervisor has ended")
        self.host("snapshot", "rm", "taken", "new", status=None)
        self.host("gc")
        assert layers(self.host) == [] and self.volumes() == expected


@pytest.mark.parametrize("fault", [KILL, FULL], ids=["kill", "full"])
@pytest.mark.parametrize("operation", ["fork", "snapshot", "promote", "rollback", "suspend"])
def test_a_fault_at_any_step_leaves_the_old_disks_or_the_new(operation, fault):
    with TracedHost() as host:
        log = host.folder / "trace"
        scene = Scene(host, operation)
        (tenant(host) / "snapshots").mkdir(exist_ok=True)  # Or only the first run has that step.
        with traced(scene.pid, log, "-e", CALLS):
            assert scene.operate()
        steps = steps_in("supervisor", log, tenant(host), 100)
        assert {"fdatasync", "symlinkat", "renameat"} <= {step.call for step in steps}
        scene.check_survivors(True)
        scene.clear()
        found = set()
        for step in steps:
            scene = Scene(host, operation)
            processes = family(scene.pid)
            with traced(scene.pid, log, *step.injecting(fault)):
                succeeded = scene.operate()
                call = wait_until(lambda: call_that_met(fault, log), f"{step} has had its fault")
            assert str(tenant(host)) in call, step
            if fault == KILL:
                wait_until(lambda: not any(map(is_alive, processes)), "its processes have ended")
            found.add(scene.volumes())
            (scene.check_remains if fault == KILL else scene.check_survivors)(succeeded)
            scene.clear()
        assert found == ({OLD, NEW} if operation in ("promote", "rollback") else {OLD})


@pytest.mark.parametrize("fault", [KILL, FULL], ids=["kill", "full"])
def test_a_fault_at_any_step_of_a_merge_changes_no_disk(fault):
    def leave_layers():
        session = host.boot(spec={"volumes": SPEC["volumes"][:1]})
        for number in OLD, 5, NEW:
            session.fork()
            write(session, number)
        crash(session)

    def collect(*options):
        return subprocess.run(["strace", "-y", "-s0", "-o", log, *options, host.program, "gc"],
                              env=host.env, capture_output=True)

    with TracedHost() as host:
        log = host.folder / "trace"
        leave_layers()
        assert collect("-e", CALLS).returncode == 0
        steps = steps_in("gc", log, tenant(host) / "layers", 8)
        assert {"copy_file_range", "renameat"} <= {step.call for step in steps}
        for step in steps:
            leave_layers()
            collect(*step.injecting(fault))
            assert str(tenant(host)) in call_that_met(fault, log), step
            assert number_on(tenant(host), "one") == NEW, step
            host("gc")
            assert layers(host) == [] and not os.path.islink(tenant(host) / "volumes/one")
            assert number_on(tenant(host), "one") == NEW, step

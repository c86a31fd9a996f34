"""Takes one kept session to a step of its life, has something happen there, and compares what is
left with a model: a few version numbers."""

import os
import resource
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

from harness import RpcClient, RpcError, scaled, wait_until
from harness.disk_files import number_on

from .tracer import table

NAME = "kept"
VOLUMES = [{"name": "data", "path": "/data", "size": "16M"}]

# How a step is reached: while the session is being resumed, or by commands to a running one that
# has just been written to.
WHILE_RESUMING = {"fetching", "starting", "resuming", "abandoned"}
BY_IDLING = {"going_idle", "releasing", "idle", "waking"}
ROUTES = dict.fromkeys(WHILE_RESUMING, []) | {
    "running": ["pause", "resume"], "pausing": ["pause"], "paused": ["pause"],
    "forking": ["fork"], "forking_paused": ["pause", "fork"],
    "snapshotting": ["snapshot"], "snapshotting_paused": ["pause", "snapshot"],
    "rolling_back": ["snapshot", "rollback"],
    "rolling_back_paused": ["snapshot", "pause", "rollback"],
    "going_idle": ["pause", "resume"], "releasing": ["pause", "resume"],
    "idle": ["pause", "resume"], "waking": ["idle", "resume"],
    "suspending": ["stop"], "suspended": ["stop"], "shutting_down": ["destroy"],
    "destroyed": ["destroy"], "crashed": ["kill_vmm"]}


def is_reachable(step, volumes):
    return volumes or step != "shutting_down"


def family(pid):
    with suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [pid, *(each for child in children for each in family(int(child)))]
    return []


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def set_room(pid, size):
    """A file size limit of 0 is a full disk for the supervisor and all that it has started."""
    for each in family(pid):
        with suppress(ProcessLookupError):
            resource.prlimit(each, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


class Walker:
    """`hosts` is one TracedHost, or two that share `store`. The session is on the first."""

    def __init__(self, hosts, volumes, store=None):
        self.hosts, self.volumes, self.table = hosts, volumes, table()
        self.spec = {"name": NAME, "on_exit": "suspend", "memory": "64M"}
        self.spec |= {"volumes": VOLUMES} if volumes else {}
        self.spec |= {"store": store} if store else {}
        self.count = 0
        # The versions that were last suspended, written, and flushed to the volume.
        self.saved = self.latest = self.synced = 0
        self.create()

    @property
    def host(self):
        return self.hosts[0]

    def connect(self):
        return RpcClient(self.host.home / f"tenants/default/sessions/{NAME}/control.sock", 20)

    def run(self, host, *flags):
        return host("run", "--detach", "--spec", host.write_spec(self.spec), *flags, status=None)

    def write(self, control, *, sync):
        self.count += 1
        assert control.call("exec", argv=["set", str(self.count)])["status"] == 0
        self.latest = self.count
        if sync:
            assert control.call("exec", argv=["sync"])["status"] == 0
            self.synced = self.count

    def on_disk(self):
        return number_on(self.host.home / "tenants/default", "data")

    def put_away(self):
        with self.connect() as control:
            self.write(control, sync=False)
        self.host("stop", NAME)
        self.saved = self.synced = self.latest
        assert not self.volumes or self.on_disk() == self.latest

    def create(self):
        assert self.run(self.host).status == 0
        self.put_away()

    def command(self, name):
        """Gives one of a route's commands, and returns its request's id if it has one."""
        snapshot = f"at-{self.count}"
        if name == "idle":
            wait_until(lambda: self.control.call("inspect")["state"] == "idle")
            return None
        if name == "kill_vmm":
            return os.kill(self.control.call("inspect")["vmm_pid"], signal.SIGKILL)
        self.destroying |= name == "destroy"
        method, params = {"fork": ("fork", {"paused": True}),
                          "snapshot": ("snapshot.create", {"name": snapshot}),
                          "rollback": ("rollback", {"snapshot": snapshot}),
                          "destroy": ("stop", {"destroy": True})}.get(name, (name, {}))
        return self.control.send(method, **params)

    # What can happen at a step. Each runs while the supervisor stands still.

    def nothing(self, pid):
        pass

    def sigterm(self, pid):
        os.kill(pid, signal.SIGTERM)

    def sigkill(self, pid):
        self.killed = family(pid)
        os.kill(pid, signal.SIGKILL)

    def full_disk(self, pid):
        set_room(pid, 0)

    def refusal(self, pid):
        (self.host.programs / "refuse").touch()

    def crash(self, pid):
        (self.host.programs / "hold").touch()  # Or the operation might be over first.
        return "crash"

    def destruction(self, pid):
        (self.host.programs / "hold").touch()
        self.destroying = True
        self.spare = self.spare or self.stack.enter_context(self.connect())
        self.spare.send("stop", destroy=True)

    destruction_and_a_dead_vmm = destruction

    def travel(self, step, fault):
        """Returns the `carrel run`, once the fault has happened."""
        def arm():
            self.acted = self.host.on_entering(NAME, step, getattr(self, fault))

        spec = self.spec | ({"idle_after": "30ms"} if step in BY_IDLING else {})
        spec |= {"memory": "128M"} if step == "abandoned" else {}
        if step in WHILE_RESUMING:
            arm()
        run = self.host.spawn("run", "--ready-fd", 1, "--spec", self.host.write_spec(spec))
        if step not in WHILE_RESUMING:
            assert run.stdout.readline(), run.stderr.read()
            self.control, self.spare = (self.stack.enter_context(self.connect()) for _ in range(2))
            self.spare.call("inspect")
            self.write(self.control, sync=True)
            self.write(self.control, sync=False)
            for name in ROUTES[step][:-1]:
                if request := self.command(name):
                    self.control.result(request)
            arm()
            self.request = self.command(ROUTES[step][-1])
        assert self.acted.wait(scaled(20)), "the step was not reached"
        return run

    def let_go(self, fault):
        """Once the supervisor has taken the request to destroy the session."""
        with suppress(RpcError, AssertionError, ConnectionError):
            vmm = self.spare.call("inspect")["vmm_pid"]
            if fault == "destruction_and_a_dead_vmm":
                os.kill(vmm, signal.SIGKILL)
        (self.host.programs / "hold").unlink()

    def check_that_a_stop_on_a_full_disk_ends_nothing(self, run):
        with suppress(OSError), self.connect() as control:
            try:
                control.call("stop")
            except RpcError as failure:
                if "has not ended" in failure.message:
                    assert control.call("inspect")["state"] != "ending" and run.poll() is None
                    return
            except AssertionError:  # It hung up.
                pass
            assert self.host.moves[-1].after in ("abandoned", "suspended", "destroyed", "crashed")

    def finish(self, run, step, fault):
        if fault.startswith("destruction"):
            self.let_go(fault)
        if step in WHILE_RESUMING:
            run.stdout.readline()
        elif self.request:
            with suppress(RpcError, AssertionError, ConnectionError):  # The fault may fail it.
                self.control.result(self.request)
        if fault == "full_disk":
            self.check_that_a_stop_on_a_full_disk_ends_nothing(run)
            set_room(run.pid, resource.RLIM_INFINITY)
        if fault not in ("sigterm", "sigkill", "crash"):
            run.terminate()
        said = run.communicate(timeout=scaled(30))[1]
        assert run.returncode in ([-signal.SIGKILL] if fault == "sigkill" else [0, 125]), said
        wait_until(lambda: not any(map(is_alive, self.killed)), "its processes have ended")
        for name in ["refuse", "hold"]:
            (self.host.programs / name).unlink(missing_ok=True)
        return run.returncode

    def walk(self, step, fault):
        self.destroying, self.killed, self.spare = False, [], None
        with ExitStack() as self.stack:
            status = self.finish(self.travel(step, fault), step, fault)
        row = self.host("inspect", NAME, "--json", status=None)
        if row.status != 0:
            self.check_destroyed(exactly=fault in ("destruction", "sigterm"))
            return
        assert not self.destroying or fault in ("sigkill", "full_disk"), "it was not destroyed"
        if row.json()["crashed"]:
            assert status != 0
            assert fault in ("sigkill", "crash") or step == "crashed" or self.destroying
            self.check_crashed()
        else:
            self.check_suspended(surely_stored=status == 0)
        self.put_away()

    def read(self):
        with self.connect() as control:
            numbers = control.call("exec", argv=["get"])["stdout"].split()
        version, believed, on_disk = map(int, numbers)
        assert believed == on_disk, "its memory has met another version of its volume"
        return version

    def check_suspended(self, surely_stored):
        """It is the newest version, on whichever host may run it."""
        result = self.run(self.hosts[-1])
        if result.status == 0:
            self.hosts.reverse()
        else:
            assert "is held by the host" in result.error and not surely_stored
            result = self.run(self.host)
        assert (result.status, result.stderr) == (0, b"")
        assert self.read() == self.latest
        assert not self.volumes or self.on_disk() == self.latest

    def check_crashed(self):
        """No host goes on unasked. When asked, it is the old version, or has each flushed write."""
        for host in self.hosts:
            refused = self.run(host)
            assert refused.status == 125 and "crashed" in refused.error
        recovered = self.run(self.host, "--recover")
        assert recovered.status == 0
        if self.volumes and self.synced != self.saved:
            assert "starts anew" in recovered.error
            assert self.read() == 0 and self.on_disk() >= self.synced
        else:
            assert "goes back" in recovered.error and self.read() == self.saved

    def check_destroyed(self, exactly):
        assert self.destroying, "it is gone, and nobody asked for that"
        if self.volumes:
            assert self.on_disk() == self.latest if exactly else self.on_disk() >= self.synced
        for host in self.hosts:
            assert "no suspended session" in self.run_by_name(host).error
            host("volume", "rm", "data", status=None)
        self.create()

    def run_by_name(self, host):
        return host("run", "--resume", NAME, "--spec", host.write_spec(self.spec), status=125)

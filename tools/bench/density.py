"""What one more session costs, in memory and in time to start."""

import time
from collections.abc import Callable

from support.common import Failure

from . import host
from .process import PATIENCE_SECONDS
from .rig import SETTLE_SECONDS, Rig

REST_SECONDS = 3  # A guest reports its free pages two seconds after it has freed them.
SESSIONS = 200


def record_fork_memory(rig: Rig, figure: str, parent: str, use: Callable[[str], object]) -> None:
    """The fork's own processes, and what the helpers that it shares have grown by. The parent's VMM
    is left out: forking makes its private pages shared, which would count as a saving."""
    details = rig.carrel.inspect(parent)
    before = host.private_by_process(details["pid"])
    fork, _ = rig.carrel.fork(parent)
    use(fork)
    time.sleep(REST_SECONDS)
    after = host.private_by_process(details["pid"])
    del after[details["vmm_pid"]]
    rig.record(figure, {"MiB": sum(max(size - before.get(pid, 0), 0)
                                   for pid, size in after.items())})
    rig.carrel.stop(fork)


def record_idle_supervisor(rig: Rig, template: str) -> None:
    session, _ = rig.carrel.start("--from", template, "--idle-after", "100ms")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (details := rig.carrel.inspect(session))["state"] != "idle":
        if time.monotonic() > deadline:
            raise Failure("the session did not become idle")
        time.sleep(SETTLE_SECONDS)
    rig.record("idle_supervisor", {"MiB": sum(host.private_by_process(details["pid"]).values())})
    rig.carrel.stop(session)


def memory(rig: Rig) -> None:
    """The parent stays throughout, so the programs' code is shared, as on any host in use."""
    template = rig.carrel.template().name
    parent, _ = rig.carrel.start("--from", template)
    for _round in rig.rounds(5):
        record_fork_memory(rig, "idle_fork", parent, use=lambda fork: None)
        record_idle_supervisor(rig, template)


def crowd(rig: Rig) -> None:
    """Each sample is a start beside no other session, or beside 199. Half of the former come before
    the crowd and half after it, to even out a change in the host's load."""
    template = rig.carrel.template().name

    def sample(figure: str, count: int) -> None:
        for _round in range(count):
            time.sleep(SETTLE_SECONDS)
            session, reading = rig.carrel.start("--from", template)
            rig.record(figure, reading)
            rig.carrel.stop(session)

    runs = len(rig.rounds(20))
    sample("session_1", runs // 2)
    others = [rig.carrel.start("--from", template)[0]
              for _other in range(2 if rig.quick else SESSIONS - 1)]
    time.sleep(REST_SECONDS)
    sample("session_200", runs)
    rig.carrel.stop(*others)
    sample("session_1", runs - runs // 2)

"""What one more session costs, in memory and in time to start."""

import time
from collections.abc import Callable

from support.common import Failure

from .cgroup import Cgroup, cgroup
from .meters import Reading
from .process import TIMEOUT_SECONDS
from .rig import SETTLE_SECONDS, Rig

REST_SECONDS = 3  # A guest reports its free pages two seconds after it has freed them.
SESSIONS = 200


def fork_memory(rig: Rig, group: Cgroup, parent: str, count: int,
                use: Callable[[str], object]) -> Reading:
    """What the tree grows by for each fork. The parent has started inside `group`."""
    time.sleep(REST_SECONDS)
    before = group.mebibytes()
    forks, _ = rig.carrel.forks(parent, count)
    for fork in forks:
        use(fork)
    time.sleep(REST_SECONDS)
    grown = group.mebibytes() - before
    rig.carrel.stop(*forks)
    return {"MiB": grown / count}


def idle_memory(rig: Rig, group: Cgroup, template: str, count: int) -> Reading:
    before = group.mebibytes()
    with group.entered():
        sessions = [rig.carrel.start("--from", template, "--idle-after", "100ms")[0]
                    for _session in range(count)]
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while any(rig.carrel.inspect(session)["state"] != "idle" for session in sessions):
        if time.monotonic() > deadline:
            raise Failure("a session did not become idle")
        time.sleep(SETTLE_SECONDS)
    time.sleep(REST_SECONDS)
    grown = group.mebibytes() - before
    rig.carrel.stop(*sessions)
    return {"MiB": grown / count}


def memory(rig: Rig) -> None:
    """The parent stays throughout, so the programs' code is shared, as on any host in use."""
    template = rig.carrel.template().name
    count = 2 if rig.quick else 16
    with cgroup(rig.carrel) as group:
        with group.entered():
            parent, _ = rig.carrel.start("--from", template)
        for _round in rig.rounds(3):
            rig.record("idle_supervisor", idle_memory(rig, group, template, count))
            rig.record("idle_fork", fork_memory(rig, group, parent, count, lambda fork: None))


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

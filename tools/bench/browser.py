"""Sessions with Chromium: the way to a first masked view, and what forking one costs."""

import mmap
from functools import partial

from support.common import Failure, Word

from . import host, web
from .carrel import Control
from .density import record_fork_memory
from .meters import Reading, clock, since
from .rig import Rig


def view(rig: Rig, session: str) -> None:
    outline = rig.carrel.command("page", session, "view")
    if web.SHOWN not in outline or web.MASKED in outline:
        raise Failure(f"this is not the masked view of the page:\n{outline}")


def browse(rig: Rig, *options: Word) -> tuple[str, Reading]:
    """A new session that has opened the page and viewed it, and how long each step took."""
    start = clock()
    session, started = rig.carrel.start("--spec", rig.site.spec, *options)
    rig.carrel.command("page", session, "open", rig.site.origin + "/")
    opened = since(start, clock)
    view(rig, session)
    return session, since(start, clock) | {"ms_to_reply": started["ms"], "ms_to_open": opened["ms"]}


def browsing_parent(rig: Rig) -> str:
    return browse(rig, "--from", rig.carrel.browser_template().name)[0]


def to_first_view(rig: Rig, *options: Word) -> Reading:
    session, reading = browse(rig, *options)
    rig.carrel.stop(session)
    return reading


def first_view(rig: Rig) -> None:
    restored = partial(to_first_view, rig, "--from", rig.carrel.browser_template().name)
    booted = partial(to_first_view, rig, "--image", "browser", "--cpus", "1", "--memory", "1G")
    restored()  # Brings the template and the image into the page cache.
    rig.take_turns({"browser_restore": restored, "browser_boot": booted}, runs=3, warm_up=False)


def copy_memory(mebibytes: float) -> Reading:
    """Into fresh pages, as a fork that copied would."""
    size = int(mebibytes * host.MIB)
    private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    with mmap.mmap(-1, size, private) as source, mmap.mmap(-1, size, private) as target:
        source[::mmap.PAGESIZE] = b"x" * len(range(0, size, mmap.PAGESIZE))
        start = clock()
        target.write(source)
        return since(start, clock)


def stall(rig: Rig) -> None:
    parent = browsing_parent(rig)
    control = Control(rig.carrel, parent)
    vmm = rig.carrel.inspect(parent)["vmm_pid"]

    def fork(count: int) -> Reading:
        view(rig, parent)  # A parent that has written nothing since its last fork forks faster.
        result = control.call("fork", count=count, paused=True)
        rig.carrel.stop(*result["ids"])
        return {"ms": result["stall_ns"] / 1e6}

    def copy() -> Reading:
        touched = host.mebibytes(vmm, "Rss")
        return copy_memory(touched) | {"MiB": touched}

    rig.take_turns({"stall_1": partial(fork, 1), "stall_32": partial(fork, 32), "copy": copy},
                   runs=5, warm_up=False)


def browser_memory(rig: Rig) -> None:
    parent = browsing_parent(rig)
    for _round in rig.rounds(3):
        record_fork_memory(rig, "browser_fork", parent, use=partial(view, rig))

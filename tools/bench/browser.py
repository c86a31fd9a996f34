"""Sessions with Chromium: the way to a first masked view, and what forking one costs."""

import mmap
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from support.common import Failure, Word

from . import gitea, host, web
from .carrel import Control
from .cgroup import cgroup
from .density import fork_memory
from .meters import Reading, clock, since
from .rig import Rig


def view(rig: Rig, session: str) -> str:
    """Returns the handle of a link to a page like this one."""
    outline = rig.carrel.command("page", session, "view")
    link = re.search(r'\[(\d+)\] link "Kettle 1"', outline)
    if not link or web.SHOWN not in outline or web.MASKED in outline:
        raise Failure(f"this is not the masked view of the page:\n{outline}")
    return link[1]


def visit(rig: Rig, session: str, site: str = web.HOST) -> str:
    rig.carrel.command("page", session, "open", rig.tls_site.origin(site) + "/")
    return view(rig, session)


def follow(rig: Rig, session: str, link: str) -> str:
    rig.carrel.command("page", session, "click", link)
    return view(rig, session)


def start(rig: Rig, *options: Word) -> str:
    """From the template, unless `options` say otherwise."""
    origin = options or ("--from", rig.carrel.browser_template().name)
    return rig.carrel.start("--spec", rig.tls_site.spec, *origin)[0]


def browsing_parent(rig: Rig) -> tuple[str, str]:
    """A session that shows the page, and the handle of its link."""
    session = start(rig)
    return session, visit(rig, session)


def to_first_view(rig: Rig, *options: Word) -> Reading:
    began = clock()
    session = start(rig, *options)
    visit(rig, session)
    reading = since(began, clock)
    rig.carrel.stop(session)
    return reading


def to_second_site(rig: Rig) -> Reading:
    session = start(rig)
    visit(rig, session, web.OTHER_HOST)
    began = clock()
    visit(rig, session)
    reading = since(began, clock)
    rig.carrel.stop(session)
    return reading


def first_view(rig: Rig) -> None:
    restored = partial(to_first_view, rig, "--from", rig.carrel.browser_template().name)
    booted = partial(to_first_view, rig, "--image", "browser", "--cpus", "1", "--memory", "1G")
    restored()  # Brings the template and the image into the page cache.
    rig.take_turns({"browser_restore": restored, "browser_boot": booted,
                    "browser_warm": partial(to_second_site, rig)}, runs=3, warm_up=False)


def first_click(rig: Rig) -> None:
    """The parent's first click after a fork pays for that fork too, so it is a figure apart."""
    parent, link = browsing_parent(rig)
    vmm = rig.carrel.inspect(parent)["vmm_pid"]

    def meter() -> Reading:
        return clock() | {"faults": host.page_faults(vmm)}

    link = follow(rig, parent, link)
    for _round in rig.rounds(3):
        began = clock()
        (fork,), _ = rig.carrel.forks(parent, 1)
        follow(rig, fork, link)
        rig.record("click_fork", since(began, clock))
        rig.carrel.stop(fork)
        for figure in ("click_after_fork", "click_warm"):
            began = meter()
            link = follow(rig, parent, link)
            rig.record(figure, since(began, meter))


def steps(rig: Rig) -> None:
    """A step is a click, a view and a question. As many forks are at work as there are CPUs."""
    count, each = 16, 2
    parent, first_link = browsing_parent(rig)

    def walk(fork: str) -> None:
        link = first_link
        for _step in range(each):
            link = follow(rig, fork, link)
            rig.carrel.command("ask", fork, "--selector", "li:first-child .review", "--type", "int",
                               "--min", "1", "--max", "5", "How many stars?")

    for _round in rig.rounds(1):
        began = clock()
        forks, _ = rig.carrel.forks(parent, count)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(walk, forks))
        rig.record("steps_16", {"per_second": 1000 * count * each / since(began, clock)["ms"]})
        rig.carrel.stop(*forks)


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
    parent, _ = browsing_parent(rig)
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
    """The parent shows a small page, so each fork loads Gitea's for itself."""
    def load(fork: str) -> None:
        rig.carrel.command("page", fork, "open", rig.tls_site.origin(gitea.HOST) + gitea.PAGE)
        if "Issues" not in (outline := rig.carrel.command("page", fork, "view")):
            raise Failure(f"this is not Gitea's page:\n{outline}")

    gitea.folder()
    rig.carrel.browser_template()
    with cgroup(rig.carrel) as group:
        with group.entered():
            parent, _ = browsing_parent(rig)
        for _round in rig.rounds(2):
            rig.record("browser_fork", fork_memory(rig, group, parent, 1, load))

"""Reading a disk and downloading, in guests that have booted already."""

from collections.abc import Callable
from functools import partial

from support.common import Failure

from . import qemu, web
from .carrel import Control, base
from .host import MIB
from .meters import Reading, clock, since
from .rig import Rig

GATEWAY_ADDRESS = "10.0.3.1"  # like every address of a name, it leads to the gateway


def timed(run: Callable[..., str], command: list[str], expected: str) -> Reading:
    start = clock()
    output = run(*command)
    reading = since(start, clock)
    if expected not in output:
        raise Failure(f"`{' '.join(command)}` printed {output!r} and not {expected!r}")
    return reading


def disk_reader(block: str, count: int, passes: int) -> tuple[list[str], str]:
    """Direct reads, since the guest's page cache would serve every pass but the first."""
    read = f"dd if=/dev/vda of=/dev/null bs={block} count={count} iflag=direct"
    script = f"for i in {'x ' * passes}; do {read} 2>/tmp/said; done; cat /tmp/said"
    return ["sh", "-ec", script], f"{count}+0 records in"


def blk(rig: Rig) -> None:
    session, _ = rig.carrel.start(*base())
    loads = {"blk": disk_reader("1M", 32, 1 if rig.quick else 8),
             "blk_4k": disk_reader("4k", 16 if rig.quick else 500, 1)}
    with rig.qemu.booted() as guest:
        runners: dict[str, Callable[..., str]] = {"carrel": Control(rig.carrel, session).run,
                                                  "qemu": guest.run}
        rig.take_turns({f"{load}.{who}": partial(timed, run, *loads[load])
                        for load in loads for who, run in runners.items()}, runs=7)


def net(rig: Rig) -> None:
    """Each curl is told the address, since only Carrel's guest has a resolver that knows it."""
    size = 1 if rig.quick else 8

    def download(run: Callable[..., str], address: str) -> Reading:
        return timed(run, ["curl", "-sSf", "-o", "/dev/null", "-w", r"%{size_download}\n",
                           "--resolve", f"{web.HOST}:{rig.site.port}:{address}",
                           f"{rig.site.origin()}/zeros/{size}"], f"{size * MIB}\n")

    session, _ = rig.carrel.start(*base(), "--spec", rig.site.spec)
    with rig.qemu.booted() as guest:
        rig.take_turns({
            "net.carrel": partial(download, Control(rig.carrel, session).run, GATEWAY_ADDRESS),
            "net.qemu": partial(download, guest.run, qemu.HOST_ADDRESS),
        }, runs=21)

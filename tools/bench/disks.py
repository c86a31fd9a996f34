"""What a disk's contents and depth cost: in a fork, in a read, and in the host's memory."""

import json
import re
import time
from functools import partial
from pathlib import Path

from .carrel import Control, base
from .density import REST_SECONDS
from .meters import clock
from .rig import Rig, Side
from .starts import carrel_fork
from .transfers import timed

WRITTEN_MIB = 2048
DEPTH = 100
READ_MIB = 100
READ = ["sh", "-c", "dd if=/data/file of=/dev/null bs=64k iflag=direct 2>&1"]


def with_volume(rig: Rig, name: str) -> str:
    spec = rig.folder / f"{name}.json"
    spec.write_text(json.dumps({"volumes": [{"name": name, "path": "/data", "size": "3G"}]}))
    return rig.carrel.start(*base(), "--spec", spec)[0]


def write(control: Control, name: str, mebibytes: int, at: int = 0) -> None:
    """Direct, so that the guest's memory stays as it was, and with no flush."""
    control.run("dd", "if=/dev/zero", f"of=/data/{name}", "bs=1M", f"count={mebibytes}",
                f"seek={at}", "oflag=direct", "conv=notrunc")


def anonymous_mebibytes(rig: Rig, session: str) -> float:
    time.sleep(0 if rig.quick else REST_SECONDS)
    facts = rig.carrel.inspect(session)
    return sum(int(size) for pid in (facts["pid"], facts["vmm_pid"]) for size in re.findall(
        r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())) / 1024


def contents(rig: Rig) -> None:
    """Each parent writes to a layer. The forks that stay keep a merge from running meanwhile."""
    parents = {name: with_volume(rig, name) for name in ("empty", "written")}
    for parent in parents.values():
        rig.carrel.forks(parent, 1, paused=True)
        write(Control(rig.carrel, parent), "first", 4)
    control = Control(rig.carrel, parents["written"])
    before = anonymous_mebibytes(rig, parents["written"])
    for at in range(0, 16 if rig.quick else WRITTEN_MIB, 256):
        write(control, "large", 16 if rig.quick else 256, at)
    rig.record("disk_memory", {"MiB": anonymous_mebibytes(rig, parents["written"]) - before})
    for name, parent in parents.items():
        rig.record(f"first_fork_disk_{name}", rig.carrel.forks(parent, 1)[1])
    rig.take_turns({f"fork_disk_{name}": partial(carrel_fork, rig, clock, parent)
                    for name, parent in parents.items()}, runs=9)


def layers_read(rig: Rig) -> None:
    """Each layer has an equal part of the file, and a paused fork that keeps it from a merge."""
    size = 3 if rig.quick else READ_MIB
    readers: dict[str, Side] = {}
    for depth in 1, DEPTH:
        session = with_volume(rig, f"depth-{depth}")
        control, layers = Control(rig.carrel, session), min(depth, size)
        for layer in range(layers):
            rig.carrel.forks(session, 1, paused=True)
            write(control, "file", size // layers, layer * size // layers)
        readers[f"read_depth_{depth}"] = partial(timed, control.run, READ,
                                                 f"{size * 16}+0 records in")
    rig.take_turns(readers, runs=5)

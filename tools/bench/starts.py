"""Boot, run, restore and fork: from a process's start to its guest's first reply."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from support.common import Word

from . import host
from .carrel import base
from .meters import Meter, Reading, clock, counters, since
from .process import Process
from .qemu import Guest
from .rig import Rig, Side

WORD = "hello"


def carrel_start(rig: Rig, meter: Meter, *options: Word) -> Reading:
    session, reading = rig.carrel.start(*options, meter=meter)
    rig.carrel.stop(session)
    return reading


def carrel_fork(rig: Rig, meter: Meter, parent: str, count: int = 1) -> Reading:
    """The cost of each."""
    sessions, reading = rig.carrel.forks(parent, count, meter)
    rig.carrel.stop(*sessions)
    return {unit: value / count for unit, value in reading.items()}


def qemu_boot(rig: Rig, meter: Meter) -> Reading:
    with rig.qemu.booting() as process:
        start = meter()
        process.start()
        Guest(process).answer()
        return since(start, meter)


def qemu_restore(rig: Rig, meter: Meter, *command: str) -> Reading:
    with rig.qemu.restoring() as (process, monitor):
        start = meter()
        process.start()
        monitor.wait_for(b'"RESUME"', process)
        Guest(process).run(*command)
        return since(start, meter)


def to_line(make: Callable[[], Process], line: str, meter: Meter) -> Reading:
    with make() as process:
        process.close_input()
        start = meter()
        process.start()
        process.expect(line)
        reading = since(start, meter)
        process.finish()
        return reading


def to_exit(make: Callable[[], Process], from_output: bool = False) -> Reading:
    with make() as process:
        process.close_input()
        start = clock()
        process.start()
        process.expect(WORD)
        start = clock() if from_output else start
        process.finish()
        return since(start, clock)


def credential_spec(rig: Rig) -> Path:
    """Nothing connects to its host."""
    secret, spec = rig.folder / "secret", rig.folder / "credential.json"
    secret.write_text("a-secret-for-the-benchmark\n")
    spec.write_text(json.dumps({"egress": [{"host": "api.test"}], "credentials": [
        {"name": "TOKEN", "host": "api.test", "file": str(secret), "header": "Authorization"}]}))
    return spec


def cold(side: Side, *files: Path) -> Reading:
    host.evict(*files)
    return side()


def boot_sides(rig: Rig, meter: Meter) -> dict[str, Side]:
    return {"boot.carrel": partial(carrel_start, rig, meter, *base()),
            "boot.qemu": partial(qemu_boot, rig, meter)}


def restore_sides(rig: Rig, meter: Meter) -> dict[str, Side]:
    template = rig.carrel.template()
    rig.qemu.make_template()
    return {
        "restore.carrel": partial(carrel_start, rig, meter, "--from", template.name),
        "restore.qemu": partial(qemu_restore, rig, meter),
        "restore.floor": partial(to_line, lambda: Process([rig.floor, template], {}), "halted",
                                 meter)}


def start_sides(rig: Rig, meter: Meter) -> dict[str, Side]:
    """Boots are slow, and a quick run has tried them once already."""
    return ({} if rig.quick else boot_sides(rig, meter)) | restore_sides(rig, meter)


def fork_side(rig: Rig, meter: Meter) -> dict[str, Side]:
    parent, _ = rig.carrel.start("--from", rig.carrel.template().name)
    return {"fork.carrel": partial(carrel_fork, rig, meter, parent)}


def boot(rig: Rig) -> None:
    rig.take_turns(boot_sides(rig, clock), runs=10)


def run(rig: Rig) -> None:
    rig.take_turns({
        "run.carrel": partial(to_exit, partial(rig.carrel.process, "run", *base(), "--", "echo",
                                               WORD)),
        "run.microsandbox": partial(to_exit, partial(rig.microsandbox.running, "echo", WORD)),
    }, runs=5)


def restore(rig: Rig) -> None:
    template = ["--from", rig.carrel.template().name]
    echo = partial(rig.carrel.process, "run", *template, "--", "echo", WORD)
    large = rig.carrel.template("4G")
    parent, _ = rig.carrel.start(*template)
    rig.take_turns(restore_sides(rig, clock) | fork_side(rig, clock) | {
        "fork_16.carrel": partial(carrel_fork, rig, clock, parent, 2 if rig.quick else 16),
        "restore_4g.carrel": partial(carrel_start, rig, clock, "--from", large.name),
        "restore_credential.carrel": partial(carrel_start, rig, clock, *template, "--spec",
                                             credential_spec(rig)),
        "restore_echo.carrel": partial(to_line, echo, WORD, clock),
        "restore_echo.qemu": partial(qemu_restore, rig, clock, "echo", WORD),
        "exit.carrel": partial(to_exit, echo, from_output=True),
    }, runs=15)


def cold_cache(rig: Rig) -> None:
    carrel, qemu = rig.carrel, rig.qemu
    sides = start_sides(rig, clock)
    files = [carrel.kernel, carrel.initramfs, carrel.image, carrel.template(), qemu.initramfs,
             qemu.memory, qemu.state]
    rig.take_turns({name.replace(".", "_cold_cache."): partial(cold, side, *files)
                    for name, side in sides.items()}, runs=5, warm_up=False)


def counts(rig: Rig) -> None:
    """Apart from the times, because counting slows every system call and exit."""
    with counters() as meter:
        rig.take_turns(start_sides(rig, meter), runs=3)
        rig.take_turns(fork_side(rig, meter), runs=3)

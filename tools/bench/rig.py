"""What a measurement works with: the contestants, and the place for its samples."""

import shutil
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from support.common import BUILD

from .carrel import Carrel
from .meters import Reading
from .microsandbox import Microsandbox
from .process import TIME_SCALE
from .qemu import Qemu
from .web import Site

Figures = dict[str, dict[str, list[float]]]  # samples, by figure and unit
Side = Callable[[], Reading]

# The kernel goes on tearing a VM down after its process has gone.
SETTLE_SECONDS = 0.01 * TIME_SCALE


class Rig:
    def __init__(self, folder: Path, runs: int | None, quick: bool):
        self.folder, self.runs, self.quick = folder, 1 if quick else runs, quick
        self.carrel = Carrel(folder)
        self.floor = Path(shutil.copy(BUILD / "tools/bench/floor", folder))
        self.figures: Figures = {}

    @cached_property
    def qemu(self) -> Qemu:
        return Qemu(self.folder, self.carrel.kernel, self.carrel.image)

    @cached_property
    def microsandbox(self) -> Microsandbox:
        return Microsandbox(self.folder)

    @cached_property
    def site(self) -> Site:
        return Site(self.folder)

    @cached_property
    def tls_site(self) -> Site:
        return Site(self.folder, tls=True)

    def rounds(self, usual: int) -> range:
        return range(self.runs or usual)

    def record(self, figure: str, reading: Reading) -> None:
        for unit, value in reading.items():
            self.figures.setdefault(figure, {}).setdefault(unit, []).append(round(value, 3))

    def take_turns(self, sides: dict[str, Side], runs: int, warm_up: bool = True) -> None:
        """Each round runs every side once, and starts one side later than the round before, so that
        neither a busy spell on the host nor a predecessor favours one."""
        names = list(sides)
        for name in names if warm_up and not self.quick else []:
            sides[name]()
        for number in self.rounds(runs):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                time.sleep(SETTLE_SECONDS)
                self.record(name, sides[name]())

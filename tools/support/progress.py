"""How far long work has come, on stderr: a bar on a terminal, and plain lines elsewhere."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .common import printable, say

BAR_SECONDS = 0.2
LINE_SECONDS = 30.0
QUIET_SECONDS = 3.0
BAR_WIDTH = 24
CLEAR_LINE = "\r\033[K"
# Of jobs that run side by side, the one that holds this draws its bar.
LINE = threading.Lock()


class Progress:
    """`done` and `total` are in any one unit. With no total, only the time is shown."""

    def __init__(self, doing: str, total: int) -> None:
        self.doing = printable(doing)
        self.done, self.total = 0, total
        self.start = time.monotonic()

    def add(self, amount: int = 1) -> None:
        self.done += amount

    def share_of(self, whole: int) -> int:
        return min(self.done, self.total) * whole // self.total

    def amount(self) -> str:
        seconds = f"{time.monotonic() - self.start:.0f} s"
        return f"{self.share_of(100)}%, {seconds}" if self.total else seconds

    def bar(self, columns: int) -> str:
        """A line that wraps cannot be drawn over, so the text gives way to the figures."""
        figures = f" {self.amount()}"
        if self.total and columns - len(figures) > 2 * BAR_WIDTH:
            figures = f" [{'#' * self.share_of(BAR_WIDTH):{BAR_WIDTH}}]{figures}"
        return (self.doing[:max(0, columns - 1 - len(figures))] + figures)[:columns - 1]


@contextmanager
def progress(doing: str, total: int = 0, quiet: bool = False) -> Iterator[Progress]:
    """Says what is being done, and keeps saying how far it is. Call .add() on what it yields.
    With `quiet`, work that ends soon prints nothing, and a bar leaves no line behind."""
    state, finished = Progress(doing, total), threading.Event()
    terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def draw() -> None:
        has_line = False
        while not finished.wait(BAR_SECONDS):
            if has_line := has_line or LINE.acquire(blocking=False):
                columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                print(CLEAR_LINE + state.bar(columns), end="", file=sys.stderr, flush=True)
        print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
        if has_line:
            LINE.release()

    def report() -> None:
        if quiet and not finished.wait(QUIET_SECONDS):
            say(state.doing)
        while not finished.wait(LINE_SECONDS):
            say(f"  still {state.doing}: {state.amount()}")

    if not terminal and not quiet:
        say(state.doing)
    reporter = threading.Thread(target=draw if terminal else report, daemon=True)
    reporter.start()
    try:
        yield state
    finally:
        finished.set()
        reporter.join()
    if terminal and not quiet:
        say(f"{state.doing}: done in {time.monotonic() - state.start:.0f} s")

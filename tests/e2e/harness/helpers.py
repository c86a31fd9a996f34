"""Finds the helper processes of a test's supervisors, and makes them hang."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from .waiting import wait_until


def helpers(carrel, name):
    """The ids of those that run the program `name`, oldest first. Any may end meanwhile."""
    found = []
    for parent in carrel.processes():
        with suppress(OSError):
            for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
                with suppress(OSError):
                    if Path(f"/proc/{pid}/comm").read_text().strip() == name:
                        found.append(int(pid))
    return found


def freeze(pid):
    """Its threads run on until one of them has taken the signal, so this waits for them all."""
    def is_stopped():
        with suppress(OSError):
            return all(stat.read_text().rpartition(") ")[2][0] in "TZ"
                       for stat in Path(f"/proc/{pid}/task").glob("*/stat"))

    os.kill(pid, signal.SIGSTOP)
    wait_until(is_stopped, "it has stopped")

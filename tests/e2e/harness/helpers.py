"""Finds the helper processes of a test's supervisors."""

from contextlib import suppress
from pathlib import Path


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

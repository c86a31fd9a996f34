"""What Carrel holds on the host: processes, descriptors and files."""

import ctypes
import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    """From now on, whatever Carrel leaves running becomes this process's child."""
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def children(pid):
    """Those that have ended and are not reaped count too."""
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            found += map(int, (task / "children").read_text().split())
    return found


def descriptors(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            target = os.readlink(link)
            yield "file" if target.startswith("/") else re.sub(r":\[\d+]", "", target)


def holdings(supervisor):
    """How many processes of each name its tree has, and how many descriptors of each kind."""
    found = Counter()
    for pid in [supervisor, *children(supervisor)]:
        with suppress(OSError):
            name = Path(f"/proc/{pid}/comm").read_text().strip()
            found[name] += 1
            found.update(f"{name}: {kind}" for kind in descriptors(pid))
    return found


def reap():
    """The wait status of each child that has ended."""
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            yield ended[1]


def files(home):
    """Audit logs are kept on purpose, and so is an empty folder for each kind of state."""
    return {str(path.relative_to(home)) for path in home.rglob("*")
            if path.parent.name != "audit" and (path.parent.name != "default" or path.is_file())}

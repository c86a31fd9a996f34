"""What the host can tell: its hardware, its page cache, and the memory of its processes."""

import os
import re
from pathlib import Path

from .meters import Unavailable

MIB = 1 << 20


def field(path: str, name: str) -> str:
    found = re.search(rf"(?m)^{name}\s*:\s*(.*)$", Path(path).read_text())
    return found[1] if found else "unknown"


def describe() -> str:
    gibibytes = int(field("/proc/meminfo", "MemTotal").split()[0]) / MIB
    return (f"{field('/proc/cpuinfo', 'model name')}, {os.cpu_count()} CPU(s), "
            f"{gibibytes:.0f} GiB, Linux {os.uname().release}")


def evict(*paths: Path) -> None:
    """Drops files from the page cache. Pages that a process has mapped would stay."""
    for path in paths:
        with open(path, "rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def mebibytes(pid: int, *kinds: str) -> float:
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    except PermissionError:
        raise Unavailable("only root may read the memory map of a confined process") from None
    sizes = dict(re.findall(r"(?m)^(\w+):\s+(\d+) kB$", rollup))
    return sum(int(sizes.get(kind, 0)) for kind in kinds) / 1024


def page_faults(pid: int) -> int:
    """They include those that KVM takes for a guest."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[7]) + int(fields[9])

"""Memory as the host pays it: all that is charged to a cgroup, the kernel's own included."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .carrel import Carrel
from .host import MIB
from .meters import Unavailable

ROOT = Path("/sys/fs/cgroup")


class Cgroup:
    def __init__(self, path: Path):
        self.path = path

    @contextmanager
    def entered(self) -> Iterator[None]:
        """What this process starts meanwhile stays in the cgroup."""
        own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
        (self.path / "cgroup.procs").write_text("0")
        try:
            yield
        finally:
            (ROOT / own / "cgroup.procs").write_text("0")

    def mebibytes(self) -> float:
        """Without the page cache, which the host can take back."""
        stat = dict(map(str.split, (self.path / "memory.stat").read_text().splitlines()))
        cached = int(stat["file"]) - int(stat["shmem"])
        return (int((self.path / "memory.current").read_text()) - cached) / MIB


@contextmanager
def cgroup(carrel: Carrel) -> Iterator[Cgroup]:
    """Stops every session at its end, since only an empty cgroup can be removed."""
    path = ROOT / f"bench-{os.getpid()}"
    try:
        with open(ROOT / "cgroup.subtree_control", "r+") as controllers:
            controllers.write("+memory")
        path.mkdir()
    except OSError as error:
        raise Unavailable(f"counting memory needs root and cgroup v2: {error.strerror}") from None
    try:
        yield Cgroup(path)
    finally:
        carrel.stop(*carrel.sessions)
        path.rmdir()

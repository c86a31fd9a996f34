"""Slow results, kept outside the checkout under a hash of their inputs.

Several checkouts may use the cache at once. An entry appears whole, and is never rewritten.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .common import BUILD, run, say


def directory() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("CARREL_CACHE") or user_cache / "carrel").resolve()
    path.mkdir(parents=True, exist_ok=True)
    return path


def digest(*inputs: str | bytes) -> str:
    whole = hashlib.sha256()
    for part in inputs:
        whole.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return whole.hexdigest()[:16]


def significant_lines(path: Path) -> list[str]:
    """A file without its blank lines and # comments, so that rewording one rebuilds nothing."""
    lines = (line.strip() for line in path.read_text().splitlines())
    return [line for line in lines if line and not line.startswith("#")]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with open(path.with_name(f".{path.name}.lock"), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another process to make {path.name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def entry(name: str, make: Callable[[Path], None]) -> Path:
    """The entry `name`. If it is missing, make(path) creates it, as a file or a directory, and
    may use path's parent for scratch files."""
    path = directory() / name
    if path.exists():
        return path
    with locked(path):
        if not path.exists():
            scratch = path.with_name(f".{name}.partial")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                make(scratch / name)
                os.sync()
                (scratch / name).rename(path)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return path


def link(path: Path, target: Path) -> None:
    if path.is_symlink() and path.readlink() == target:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = path.with_name(f".{path.name}.{os.getpid()}")
    fresh.symlink_to(target)
    fresh.replace(path)


def place(made: Path, path: Path, keep_old: bool = False) -> None:
    """Puts an entry among the assets. A checkout links to it. An installed Carrel must outlast the
    cache, which people clear, so it links to a copy that lies beside the link. The copies of
    earlier entries go, unless `keep_old`."""
    if path.is_relative_to(BUILD):
        link(path, made)
        return
    copies = path.with_name(f".{path.name}.copies")
    copies.mkdir(parents=True, exist_ok=True)
    with locked(path):
        if not (copies / made.name).exists():
            run("rm", "-rf", copies / "partial")
            run("cp", "--recursive", "--reflink=auto", made, copies / "partial")
            os.sync()
            (copies / "partial").rename(copies / made.name)
        link(path, Path(copies.name, made.name))
        if not keep_old:
            run("rm", "-rf", *(old for old in copies.iterdir() if old.name != made.name))

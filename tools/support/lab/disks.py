"""The lab's two ext4 disks: the root, which dies with it, and the one that it keeps."""

import fcntl
import os
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from .. import cache
from ..common import Word, run, say

DISK_SIZE = 64 << 30  # Sparse: only what is written takes room on the host.


def path_of(disk: IO[bytes]) -> str:
    """A name by which another process can open the file, even if it has no other."""
    return f"/proc/{os.getpid()}/fd/{disk.fileno()}"


def format_disk(disk: IO[bytes], *options: Word) -> None:
    disk.truncate(0)
    disk.truncate(DISK_SIZE)
    run("mke2fs", "-q", "-F", "-t", "ext4", "-m", "0", "-T", "big",
        "-O", "^resize_inode,sparse_super2",
        "-E", "lazy_itable_init,lazy_journal_init,nodiscard", *options, path_of(disk))


def root_disk(files: dict[str, str]) -> IO[bytes]:
    """A disk with `files` in /lab. It has no name, so not even kill -9 leaves it behind."""
    disk = tempfile.TemporaryFile(dir=cache.directory())
    with tempfile.TemporaryDirectory() as contents:
        folder = Path(contents, "lab")
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_bytes(os.fsencode(text))
        format_disk(disk, "-O", "^has_journal", "-d", contents)
    return disk


def kept_disk() -> IO[bytes] | None:
    """The disk behind $CARREL_KEEP, locked until it is closed, or None if another lab has it."""
    disk = open(cache.directory() / "lab-keep.ext4", "ab")
    try:
        fcntl.flock(disk, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        disk.close()
        say("another lab is running, so this one starts with an empty $CARREL_KEEP")
        return None
    # This replays the journal. Status 1 means repaired; the disk is only a cache, so after
    # anything worse it starts afresh.
    if subprocess.run(["e2fsck", "-p", path_of(disk)], stdin=subprocess.DEVNULL,
                      capture_output=True).returncode > 1:
        format_disk(disk)
    return disk

"""An image's files, in memory.

Names and links from an archive are only ever followed here, where the root has no parent, and
never on the host's disk. That is what keeps an archive from writing or reading outside its image.
"""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from support.common import Failure

MAX_BYTES = 64 << 30
MAX_ENTRIES = 2_000_000
MAX_PATH = 3840
MAX_DEPTH = 128
MAX_NAME = 255
MAX_TARGET = 4095
# Components that one look-up may pass, through all its links.
MAX_STEPS = 512


def quoted(text: str) -> str:
    """Safe for a terminal, and short."""
    return repr(text if len(text) <= 120 else f"{text[:117]}...")


@dataclass(slots=True, eq=False)
class Node:
    """An inode. Hard links are one node under several names."""

    mode: int
    uid: int = 0
    gid: int = 0
    mtime: int = 0
    size: int = 0
    target: str = ""  # of a symbolic link
    content: str = ""  # where a file's bytes lie on the host
    borrowed: tuple[int, int] | None = None  # that is the user's file, with this device and inode
    attributes: dict[str, bytes] | None = None  # extended ones

    def open(self) -> BinaryIO:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        file = open(os.open(self.content, flags), "rb")
        status = os.fstat(file.fileno())
        if self.borrowed not in (None, (status.st_dev, status.st_ino)):
            file.close()
            raise Failure(f"{quoted(self.content)} was replaced while it was being read")
        return file


@dataclass(slots=True, eq=False)
class Directory(Node):
    mode: int = stat.S_IFDIR | 0o755
    entries: dict[str, Node] = field(default_factory=dict)
    layer_of: dict[str, int] = field(default_factory=dict)  # that last wrote each, or below it
    cleared_by: int = 0


def split(path: str) -> list[str]:
    """An entry's name as components. An absolute one starts at the image's root."""
    parts: list[str] = []
    if "\0" in path or len(os.fsencode(path)) > MAX_PATH:
        raise Failure(f"its name has a NUL, or more than {MAX_PATH} bytes")
    for part in path.split("/"):
        if part == ".." and not parts:
            raise Failure("its name leads out of the image")
        if part == "..":
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    return parts


class Tree:
    """Layers are applied in order; call next_layer() before each."""

    def __init__(self) -> None:
        self.root = Directory()
        self.layer = 1
        self.entries = 0
        self.attribute_bytes = 0
        self.lost_attributes = 0  # for their size

    def next_layer(self) -> None:
        self.layer += 1

    def count_entry(self) -> None:
        self.entries += 1
        if self.entries > MAX_ENTRIES:
            raise Failure(f"there are more than {MAX_ENTRIES:,} entries")

    def _enter(self, directory: Directory, name: str, node: Node) -> None:
        if len(os.fsencode(name)) > MAX_NAME:
            raise Failure(f"a part of its name is longer than {MAX_NAME} bytes")
        directory.entries[name] = node
        directory.layer_of[name] = self.layer

    def _resolve(self, parts: list[str], make: bool = False) -> Node | None:
        """Follows links as the guest would. With `make`, the result is a directory."""
        passed, left = [self.root], parts[::-1]
        for _ in range(MAX_STEPS + 1):
            if not left:
                return passed[-1]
            name, here = left.pop(), passed[-1]
            if name in ("", ".", ".."):
                del passed[max(1, len(passed) - (name == "..")):]
                continue
            node = here.entries.get(name)
            if make:
                if not node:
                    self.count_entry()
                    self._enter(here, name, node := Directory())
                elif isinstance(node, Directory):
                    here.layer_of[name] = self.layer
            if isinstance(node, Directory):
                passed.append(node)
                if len(passed) > MAX_DEPTH:
                    raise Failure(f"it lies more than {MAX_DEPTH} directories deep")
            elif node and stat.S_ISLNK(node.mode):
                del passed[1 if node.target.startswith("/") else len(passed):]
                left += node.target.split("/")[::-1]
            elif make:
                raise Failure(f"{quoted(name)} in its path is not a directory")
            else:
                return None if left else node
        raise Failure("its path has too many parts or symbolic links")

    def find(self, path: str) -> Node | None:
        return self._resolve(split(path))

    def find_directory(self, parts: list[str]) -> Directory | None:
        found = self._resolve(parts)
        return found if isinstance(found, Directory) else None

    def make_directory(self, parts: list[str]) -> Directory:
        made = self._resolve(parts, make=True)
        assert isinstance(made, Directory)
        return made

    def add(self, parts: list[str], node: Node) -> None:
        """In place of what was there, except that a directory keeps what it held."""
        parent = self.make_directory(parts[:-1])
        old = parent.entries.get(parts[-1]) if parts else self.root
        if isinstance(old, Directory) and isinstance(node, Directory):
            old.mode, old.uid, old.gid, old.mtime = node.mode, node.uid, node.gid, node.mtime
            old.attributes = node.attributes
            node = old
        elif not parts:
            raise Failure("the root must be a directory")
        if parts:
            self._enter(parent, parts[-1], node)

    def link(self, parts: list[str], target: str) -> None:
        *folders, name = split(target) or [""]
        directory = self.find_directory(folders)
        node = directory.entries.get(name) if directory else None
        if not node or isinstance(node, Directory):
            raise Failure(f"it is a hard link to {quoted(target)}, which is no file of the image")
        self.add(parts, node)

    def white_out(self, directory: Directory, name: str) -> None:
        """Removes what the layers below this one put there."""
        node = directory.entries.get(name)
        if node and directory.layer_of[name] < self.layer:
            del directory.entries[name], directory.layer_of[name]
        elif isinstance(node, Directory):
            self.make_opaque(node)

    def make_opaque(self, directory: Directory) -> None:
        if directory.cleared_by < self.layer:
            directory.cleared_by = self.layer
            for name in list(directory.entries):
                self.white_out(directory, name)

    def walk(self) -> Iterator[tuple[str, Node]]:
        """Each path with no leading slash, in order, a directory before what it holds."""
        left: list[tuple[str, Node]] = [(".", self.root)]
        while left:
            path, node = left.pop()
            if len(os.fsencode(path)) > MAX_PATH + len("./"):
                raise Failure(f"{quoted(path)} is longer than {MAX_PATH} bytes")
            yield path, node
            if isinstance(node, Directory):
                left += [(f"{path}/{name}", node.entries[name])
                         for name in sorted(node.entries, reverse=True)]

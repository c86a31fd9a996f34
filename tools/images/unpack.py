"""Reads a tar file or a directory into a Tree."""

import errno
import os
import shutil
import stat
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support.common import Failure

from . import attributes
from .stream import CHUNK, Source, Stream
from .tree import MAX_BYTES, MAX_TARGET, Directory, Node, Tree, quoted, split

# Of one entry, with its long names, its extended attributes and its map of holes.
MAX_HEADER = 256 << 10
MAX_GLOBAL_KEYS = 64
MAX_ID = 2**32 - 2
MAX_TIME = 2**32 - 1
ATTRIBUTE_KEY = "SCHILY.xattr."
ATTRIBUTE_OVERHEAD = 128  # About what keeping one costs here, beside its bytes.
WHITEOUT = ".wh."
OPAQUE = ".wh..wh..opq"


@contextmanager
def naming(what: str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise Failure(f"{what}: {failure}") from None


@contextmanager
def os_errors_as_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f"{quoted(os.fsdecode(error.filename))}: " if error.filename else ""
        raise Failure(f"{where}{error.strerror}") from None


class StrictHeader(tarfile.TarInfo):
    """tarfile takes a header that it cannot read for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except (tarfile.HeaderError, ValueError, IndexError, RecursionError) as error:
            if type(error).__name__ in ("EOFHeaderError", "EmptyHeaderError"):
                raise tarfile.EOFHeaderError from None  # type: ignore[attr-defined]
            raise Failure("it is not a tar file" if archive.offset == 0
                          else f"the header at byte {archive.offset:,} is damaged") from None


def entries(stream: Stream) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    file: Any = stream
    stream.allowance = MAX_HEADER
    archive = tarfile.TarFile(fileobj=file, tarinfo=StrictHeader)
    while member := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]
        if member.size < 0 or len(archive.pax_headers or {}) > MAX_GLOBAL_KEYS:
            raise Failure(f"the header of {quoted(member.name)} is malformed")
        stream.allowance = member.size + MAX_HEADER
        yield archive, member
        if stream.length < stream.position:
            raise Failure("it is cut off")
        stream.seek(archive.offset)
        stream.allowance = MAX_HEADER


def clamped_time(seconds: float) -> int:
    return int(min(seconds, MAX_TIME)) if seconds > 0 else 0


def give_attributes(tree: Tree, node: Node, offered: dict[str, bytes]) -> None:
    kept, lost = attributes.select(offered)
    node.attributes = kept or None
    tree.lost_attributes += lost
    tree.attribute_bytes += sum(ATTRIBUTE_OVERHEAD + len(name) + len(kept[name]) for name in kept)
    if tree.attribute_bytes > attributes.MAX_ALL_ATTRIBUTES:
        raise Failure(f"extended attributes take over {attributes.MAX_ALL_ATTRIBUTES >> 20} MiB")


def attributes_on_disk(path: str) -> dict[str, bytes]:
    try:
        return {name: os.getxattr(path, name, follow_symlinks=False)
                for name in os.listxattr(path, follow_symlinks=False)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}


class Unpacker:
    """Keeps the contents of files in `folder`, under numbers."""

    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree, self.folder = tree, folder
        self.files = self.unpacked = 0
        self.devices: set[tuple[str, ...]] = set()
        folder.mkdir()

    def _keep(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> str:
        self.files += 1
        path = f"{self.folder}/{self.files}"
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as copy:
            if member.size and (content := archive.extractfile(member)):
                shutil.copyfileobj(content, copy, min(member.size, CHUNK))
            if copy.tell() != member.size:
                raise Failure("its map of holes is malformed")
        return path

    def _node(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> Node:
        if not (0 <= member.uid <= MAX_ID and 0 <= member.gid <= MAX_ID):
            raise Failure("its owner is out of range")
        node = Directory() if member.isdir() else Node(stat.S_IFREG)
        if member.issym():
            node = Node(stat.S_IFLNK | 0o777, target=member.linkname)
            if "\0" in node.target or not 0 < len(os.fsencode(node.target)) <= MAX_TARGET:
                raise Failure(f"a link's target must have 1 to {MAX_TARGET} bytes, and no NUL")
        else:
            kind = stat.S_IFIFO if member.isfifo() else stat.S_IFMT(node.mode)
            node.mode = kind | member.mode & 0o7777
        node.uid, node.gid, node.mtime = member.uid, member.gid, clamped_time(member.mtime)
        if member.isreg():
            node.size, node.content = member.size, self._keep(archive, member)
        elif stat.S_ISREG(node.mode):
            raise Failure(f"its type {quoted(member.type.decode('latin-1'))} is unknown")
        give_attributes(self.tree, node, {
            key.removeprefix(ATTRIBUTE_KEY): value.encode(errors="surrogateescape")
            for key, value in member.pax_headers.items() if key.startswith(ATTRIBUTE_KEY)})
        return node

    def _white_out(self, parts: list[str]) -> None:
        name = parts[-1]
        if name == OPAQUE:
            self.tree.make_opaque(self.tree.make_directory(parts[:-1]))
        elif directory := self.tree.find_directory(parts[:-1]):
            self.tree.white_out(directory, name.removeprefix(WHITEOUT))

    def _apply(self, archive: tarfile.TarFile, member: tarfile.TarInfo, is_layer: bool) -> None:
        parts = split(member.name)
        self.tree.count_entry()
        if is_layer and any(part.startswith(WHITEOUT) for part in parts):
            if not any(part.startswith(WHITEOUT) for part in parts[:-1]):
                self._white_out(parts)
        elif (member.ischr() or member.isblk()
              or member.islnk() and tuple(split(member.linkname)) in self.devices):
            # A guest has its own /dev, and any other device would only be a way to its disks.
            self.devices.add(tuple(parts))
            if parts and (directory := self.tree.find_directory(parts[:-1])):
                self.tree.white_out(directory, parts[-1])
        elif member.islnk():
            self.tree.link(parts, member.linkname)
        else:
            self.devices.discard(tuple(parts))
            self.tree.add(parts, self._node(archive, member))

    def read_tar(self, source: Source, diff_id: str | None = None) -> None:
        """With `diff_id` it is a layer, which has whiteouts and must have that digest. Anything
        else must have tar's own end, since nothing else would show that it is whole."""
        stream = Stream(source, diff_id and diff_id.partition(":")[0], self.unpacked)
        end = 0
        try:
            for archive, member in entries(stream):
                with naming(quoted(member.name)):
                    stream.require(member.size)
                    if member.issparse():
                        stream.room -= member.size
                    self._apply(archive, member, diff_id is not None)
                end = archive.offset
        except tarfile.TarError:
            raise Failure("it is cut off, or damaged") from None
        found = stream.finish()
        self.unpacked = MAX_BYTES - stream.room + stream.length
        if diff_id and found != diff_id:
            raise Failure(f"it is damaged: unpacked, its digest is not {diff_id}")
        if not diff_id and stream.length < end + tarfile.BLOCKSIZE:
            raise Failure("it is cut off" if stream.length else "it is empty")


def read_directory(top: Path, left_out: Path) -> Tree:
    """Follows no link and enters no other mount. What the user owns becomes root's, since one who
    is not root can make no other kind of file."""
    tree, device = Tree(), top.stat().st_dev
    user, group, skipped = os.geteuid(), os.getegid(), left_out.stat()
    linked: dict[tuple[int, int], Node] = {}

    def node_for(path: str, status: os.stat_result) -> Node:
        identity = (status.st_dev, status.st_ino)
        if stat.S_ISDIR(status.st_mode):
            node: Node = Directory(status.st_mode)
        elif stat.S_ISLNK(status.st_mode):
            node = Node(status.st_mode, target=os.readlink(path))
        else:
            node = Node(status.st_mode, size=status.st_size, content=path, borrowed=identity)
        node.uid = 0 if status.st_uid == user else status.st_uid
        node.gid = 0 if status.st_gid == group else status.st_gid
        node.mtime = clamped_time(status.st_mtime)
        give_attributes(tree, node, attributes_on_disk(path))
        is_linked = status.st_nlink > 1 and not isinstance(node, Directory)
        return linked.setdefault(identity, node) if is_linked else node

    tree.add([], node_for(f"{top}/.", top.stat()))
    left = [""]
    while left:
        folder = left.pop()
        for name in os.listdir(f"{top}{folder}"):
            path = f"{folder}/{name}"
            status = os.lstat(f"{top}{path}")
            if stat.S_IFMT(status.st_mode) in (stat.S_IFCHR, stat.S_IFBLK, stat.S_IFSOCK):
                continue
            with naming(quoted(path)):
                tree.count_entry()
                tree.add(split(path), node_for(f"{top}{path}", status))
            if (stat.S_ISDIR(status.st_mode) and status.st_dev == device
                    and not os.path.samestat(status, skipped)):
                left.append(path)
    return tree

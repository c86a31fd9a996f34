"""Writes a Tree as an erofs file with its settings, as host/state/image.h describes it."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import struct
import sys
import uuid
import zlib
from pathlib import Path
from typing import Any

from support.common import Failure

from . import attributes
from .programs import run_to_end
from .tree import MAX_BYTES, Directory, Node, Tree

SETTINGS_MARK = b"Carrel image settings 1\n"
MAX_SETTINGS = 128 << 10
STAMP_MARK = b"Carrel image checksum 1\n"
STAMP_AT = 1024 - 128
BLOCK_SIZE = 4096
BLOCKS_AT = 1024 + 36
UUID_AT = 1024 + 48


def encode_settings(settings: dict[str, Any]) -> bytes:
    try:
        text = json.dumps(settings, ensure_ascii=False).encode()
    except UnicodeError:
        raise Failure("its configuration is not valid Unicode") from None
    if len(SETTINGS_MARK + text) > MAX_SETTINGS:
        raise Failure(f"its command and variables take more than {MAX_SETTINGS >> 10} KiB")
    size = -(-len(SETTINGS_MARK + text) // BLOCK_SIZE) * BLOCK_SIZE
    return (SETTINGS_MARK + text).ljust(size, b"\n")


def append_settings(image: Path, settings: bytes) -> None:
    with open(image, "r+b") as file:
        (blocks,) = struct.unpack("<I", os.pread(file.fileno(), 4, BLOCKS_AT))
        file.truncate(file.seek(blocks * BLOCK_SIZE))
        file.write(settings)


def create(path: str, node: Node) -> None:
    """Private to the user, whatever the node says: no file on the host is ever set-id."""
    if isinstance(node, Directory):
        os.mkdir(path, 0o700)
    elif stat.S_ISLNK(node.mode):
        os.symlink(node.target, path)
    elif stat.S_ISFIFO(node.mode):
        os.mkfifo(path, 0o600)
    elif node.borrowed:
        with node.open() as source, open(path, "xb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
    else:
        os.rename(node.content, path)


def lay_out(tree: Tree) -> dict[Node, str]:
    """Makes the tree as ./root, and returns a path of each node. Each name is one component in a
    directory that was made here, so no link is followed."""
    first_paths: dict[Node, str] = {}
    for name, node in tree.walk():
        path = f"root{name[1:]}"
        if first_paths.setdefault(node, path) == path:
            create(path, node)
        else:
            os.link(first_paths[node], path, follow_symlinks=False)
    for node, path in first_paths.items():
        os.utime(path, (node.mtime, node.mtime), follow_symlinks=False)
    return first_paths


def fakeroot_state(paths: dict[Node, str]) -> list[str]:
    """Its lines, which have the owners and modes."""
    lines = []
    for node, path in paths.items():
        status = os.lstat(path)
        lines.append(f"dev={status.st_dev:x},ino={status.st_ino},mode={node.mode:o},"
                     f"uid={node.uid},gid={node.gid},nlink={status.st_nlink},rdev=0\n")
    return lines


def name_by_content(image: Path) -> None:
    """Snapshots know an image by its UUID, so hosts that import one archive can share them."""
    with open(image, "r+b") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
        file.seek(UUID_AT)
        file.write(digest[:16])


def stamp(image: Path) -> None:
    """For one whose id is random; see host/state/image_checksum.h."""
    with open(image, "r+b") as file:
        crc = 0
        while chunk := file.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
        file.seek(STAMP_AT)
        file.write(STAMP_MARK + b"%08x\n" % crc)


def write(tree: Tree, settings: bytes, image: Path) -> None:
    """Leaves scratch files beside `image`."""
    nodes = {node for _, node in tree.walk()}
    if sum(node.size for node in nodes) > MAX_BYTES:
        raise Failure(f"its files take more than {MAX_BYTES >> 30} GiB")
    # With this as the time of the build, each file keeps its own and no clock is read.
    newest = max(node.mtime for node in nodes)
    # From there, the image's longest path is still one that the host can use.
    with contextlib.chdir(image.parent):
        paths = lay_out(tree)
        Path("owners").write_text("".join(fakeroot_state(paths)))
        marked = [attributes.line_for(path, node.attributes) for node, path in paths.items()
                  if node.attributes]
        Path("attributes").write_text("".join(marked))
        # Looking for attributes slows mkfs.erofs, and few images have any.
        setter = [sys.executable, "-IS", attributes.__file__, "attributes"] if marked else []
        run_to_end("fakeroot", "-i", "owners", "--", *setter, "env", f"SOURCE_DATE_EPOCH={newest}",
                   "mkfs.erofs", "--quiet", *([] if marked else ["-x-1"]), "-Enosbcrc",
                   f"-U{uuid.UUID(int=0)}", image, "root")
    append_settings(image, settings)
    name_by_content(image)

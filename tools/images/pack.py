"""The kernels and the shared images as one tar file; see host/cli/commands/assets.c.

A pack has the files under their names among the assets, and a list of their digests. It is read as
any hostile archive is, and only names of the forms in PARTS ever reach the disk."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import BinaryIO

from support import cache
from support.common import ARCH, ASSETS, BUILD, CARREL, Failure, say
from support.progress import progress

from .container import checked_digest, file_at, load, member
from .importer import read_source
from .programs import exit_on_signals
from .tree import Node, Tree, quoted
from .unpack import os_errors_as_failures, naming

LIST = "carrel-assets.json"
VERSION = 1
MAX_PACKED_FILES = 1024
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
# The group is the part: what is replaced as a whole.
PARTS = re.compile(rf"(vmlinux)|(stock)/vmlinux(?:\.modules/{NAME})?|(images/{NAME}\.erofs)")


def part_of(name: str) -> str | None:
    found = PARTS.fullmatch(name)
    return found[found.lastindex] if found and found.lastindex else None


def digest_of(path: Path) -> str:
    with open(path, "rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def own_files() -> list[str]:
    patterns = ["vmlinux", "stock/vmlinux", "stock/vmlinux.modules/*", "images/*.erofs"]
    names = [str(path.relative_to(ASSETS)) for pattern in patterns
             for path in sorted(ASSETS.glob(pattern)) if path.is_file()]
    return [name for name in names if part_of(name)]


def write_pack(names: list[str], output: BinaryIO) -> None:
    def add(name: str, size: int, content: BinaryIO) -> None:
        header = tarfile.TarInfo(name)
        header.size = size
        archive.addfile(header, content)

    digests = {}
    with progress("packing", sum((ASSETS / name).stat().st_size for name in names),
                  quiet=True) as done, tarfile.open(fileobj=output, mode="w|") as archive:
        for name in names:
            with open(ASSETS / name, "rb") as file:  # Once, since a build may replace it.
                digests[name] = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
                size = file.tell()
                file.seek(0)
                add(name, size, file)
            done.add(size)
        text = json.dumps({"version": VERSION, "architecture": ARCH, "files": digests}).encode()
        add(LIST, len(text), io.BytesIO(text))


def check_image(path: Path, name: str) -> None:
    verdict = subprocess.run([CARREL, "image", "verify", path], capture_output=True, text=True)
    if verdict.returncode != 0:
        cause = verdict.stderr.strip().removeprefix("carrel: ").replace(str(path), name)
        raise Failure(cause or f"cannot check {name}")


def pack(target: str) -> None:
    if not (names := own_files()):
        raise Failure(f"{ASSETS} holds nothing; run `carrel kernel fetch` and `carrel image build`")
    for name in names:
        if name.endswith(".erofs"):
            check_image(ASSETS / name, name)
    if target == "-" and sys.stdout.isatty():
        raise Failure("it is a terminal")
    if target == "-" or Path(target).exists() and not Path(target).is_file():
        with sys.stdout.buffer if target == "-" else open(target, "wb") as stream:
            return write_pack(names, stream)
    with tempfile.TemporaryDirectory(prefix=".pack-", dir=Path(target).parent) as scratch:
        with open(Path(scratch, "pack"), "wb") as file:
            write_pack(names, file)
            file.flush()
            os.fsync(file.fileno())
        Path(scratch, "pack").replace(target)


def listed_files(tree: Tree) -> dict[str, tuple[Node, str]]:
    """Each with its digest, which it has been found to have."""
    if not tree.find(LIST):
        raise Failure("it is not a file from `carrel assets pack`")
    document = load(file_at(tree, LIST), LIST)
    if member(document, "version", int) != VERSION:
        raise Failure("a newer Carrel wrote it")
    if (architecture := member(document, "architecture", str)) != ARCH:
        raise Failure(f"it is for {quoted(architecture)}, and this host is {ARCH}")
    digests = member(document, "files", dict)
    if not 0 < len(digests) <= MAX_PACKED_FILES:
        raise Failure(f"it must list 1 to {MAX_PACKED_FILES} files")
    files = {}
    for name in digests:
        if not part_of(name):
            raise Failure(f"{quoted(name)} is not the name of a kernel or an image")
        blob = file_at(tree, name, digest := checked_digest(member(digests, name, str)))
        with naming(quoted(name)):
            blob.verify()
        files[name] = blob.node, digest
    if len({node for node, _ in files.values()}) < len(files):
        raise Failure("it has one file under two names")
    if "stock/vmlinux" not in files and any(part_of(name) == "stock" for name in files):
        raise Failure("it has modules without their kernel")
    return files


def lay_out(files: dict[str, tuple[Node, str]], folder: Path) -> dict[str, Path]:
    """Returns where each part now lies, under a name that follows from its contents."""
    parts: dict[str, list[str]] = {}
    for name in sorted(files):
        parts.setdefault(part_of(name) or "", []).append(name)
    made = {}
    for part, names in parts.items():
        key = cache.digest(*(f"{name} {files[name][1]}" for name in names))
        made[part] = folder / f"packed-{key}-{Path(part).name}"
        for name in names:
            path = made[part] / Path(name).relative_to(part)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.rename(files[name][0].content, path)
            path.chmod(0o644)
        if part.endswith(".erofs"):
            check_image(made[part], part)
    return made


def contents(path: Path) -> list[str]:
    return [digest_of(each) for each in [path, *sorted(path.rglob("*"))] if each.is_file()]


def put_in_place(made: Path, path: Path) -> None:
    """A copy from an earlier install stays, since sessions may pin it, unless it is damaged."""
    old = path.resolve()
    if old.name == made.name and old.exists() and contents(old) != contents(made):
        say(f"replacing {path}, which is damaged")
        old.rename(made.with_name(f"damaged-{made.name}"))
    if path.is_relative_to(BUILD):  # A checkout links to the cache.
        unpacked = made
        made = cache.entry(made.name, lambda output: os.rename(unpacked, output))
    cache.place(made, path, keep_old=path.suffix == ".erofs")
    print(path)


def install(source: str) -> None:
    home = cache.directory() if ASSETS.is_relative_to(BUILD) else ASSETS
    home.mkdir(parents=True, exist_ok=True)
    scratch = home / ".unpacking"
    if Path(source).is_dir():
        raise Failure("it is a folder")
    with cache.locked(scratch):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(0o700)
        try:
            tree = read_source(None if source == "-" else Path(source), scratch)
            for part, made in lay_out(listed_files(tree), scratch).items():
                put_in_place(made, ASSETS / part)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def main() -> int:
    sys.argv[0] = "carrel"  # whose messages these are
    exit_on_signals()
    match sys.argv[1:]:
        case ["pack", target]:
            with naming(f"cannot pack into {quoted(target)}"), os_errors_as_failures():
                pack(target)
        case ["install", source]:
            with naming(f"cannot install {quoted(source)}"), os_errors_as_failures():
                install(source)
        case _:
            say("see `carrel assets --help`")
            return 2
    return 0

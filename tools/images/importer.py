"""From a user's archive or directory to an image."""

import stat
import sys
from pathlib import Path
from typing import Any

from support.common import Failure, say
from support.progress import progress

from . import browser_root, container, erofs
from .container import Container, member, strings
from .stream import Source
from .tree import Directory, Tree, quoted, split
from .unpack import Unpacker, naming, read_directory

# carrel-init mounts on these before it has entered the image, where a link would lead elsewhere.
MOUNT_POINTS = ["dev", "proc", "run", "sys"]
# And it puts its own in place of these.
REPLACED = [("run", "carrel"), ("etc", "hosts"), ("etc", "resolv.conf")]


def read_source(source: Path | None, scratch: Path) -> Tree:
    if source and source.is_dir():
        return read_directory(source, left_out=scratch.parent)
    if not source and sys.stdin.isatty():
        raise Failure("it is a terminal, and not an archive")
    unpacker = Unpacker(Tree(), scratch / "source")
    with open(source, "rb") if source else sys.stdin.buffer as file:
        size = source.stat().st_size if source else 0
        with progress("reading the archive", size, quiet=True) as done:
            unpacker.read_tar(Source(file, done.add))
    return unpacker.tree


def apply_layers(image: Container, scratch: Path) -> Tree:
    unpacker = Unpacker(Tree(), scratch / "layers")
    total = sum(blob.node.size for blob, _ in image.layers)
    with progress("unpacking the layers", total, quiet=True) as done:
        for number, (blob, diff_id) in enumerate(image.layers, start=1):
            with naming(f"layer {number}"), blob.node.open() as file:
                if blob.digest != diff_id:
                    blob.verify()
                unpacker.tree.next_layer()
                unpacker.read_tar(Source(file, done.add), diff_id)
    return unpacker.tree


def words(config: dict[str, Any], key: str) -> list[str]:
    """Docker takes a lone string for a list of one, and [""] for none."""
    found = [config[key]] if isinstance(config.get(key), str) else strings(config, key)
    return [] if found == [""] else found


def settings_of(config: dict[str, Any]) -> dict[str, Any]:
    entrypoint, command = words(config, "Entrypoint"), words(config, "Cmd")
    variables = strings(config, "Env")
    user, directory = member(config, "User", str), member(config, "WorkingDir", str)
    if any("\0" in text for text in [*entrypoint, *command, *variables, user, directory]):
        raise Failure("a string in it has a NUL")
    with naming("WorkingDir"):
        directory = directory and "/" + "/".join(split(directory))
    pairs = (variable.partition("=") for variable in variables)
    settings = {"entrypoint": entrypoint, "command": command, "user": user, "cwd": directory,
                "env": {name: value for name, equals, value in pairs if name and equals}}
    return {key: value for key, value in settings.items() if value}


def make_room(tree: Tree, working_directory: str) -> None:
    """For what carrel-init and the command expect."""
    for name in [*MOUNT_POINTS, "etc"]:
        may_be_link = name == "etc" and tree.find_directory([name])
        if not may_be_link and not isinstance(tree.root.entries.get(name), Directory):
            tree.add([name], Directory())
    for folder, name in REPLACED:
        entries = tree.make_directory([folder]).entries
        if name in entries and (folder == "run" or isinstance(entries[name], Directory)):
            del entries[name]
    with naming(f"its working directory {quoted(working_directory)}"):
        tree.make_directory(split(working_directory))


def holds_a_program(tree: Tree) -> bool:
    return any(stat.S_ISREG(node.mode) and node.mode & 0o111 for _, node in tree.walk())


def import_image(source: Path | None, ref: str | None, scratch: Path, output: Path,
                 with_browser: bool = False) -> None:
    """`source` is None for standard input."""
    tree = read_source(source, scratch)
    image = container.find(tree, ref)
    if not image and not holds_a_program(tree):
        raise Failure("it is not an OCI layout, a `docker save` archive or a root with a program")
    if not image and ref is not None:
        raise Failure("it is a root directory, so --ref has nothing to choose from")
    with naming("its configuration"):
        settings = settings_of(image.config if image else {})
    if with_browser:
        settings["memory"] = browser_root.MEMORY
    encoded = erofs.encode_settings(settings)
    if image:
        tree = apply_layers(image, scratch)
    make_room(tree, settings.get("cwd", "/"))
    if with_browser:
        browser_root.add_browser(tree, scratch)
    with progress("writing the image", quiet=True):
        erofs.write(tree, encoded, output)
    if tree.lost_attributes:
        say(f"{tree.lost_attributes} extended attribute(s) were too large, and are left out")

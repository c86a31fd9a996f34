"""Adds the image `browser` to another's files; see guest/init/browser_root.h."""

import stat
from pathlib import Path

from support.common import ASSETS, Failure
from support.progress import progress

from .programs import run_to_end
from .tree import Directory, Node, Tree
from .unpack import read_directory

FOLDER = ".carrel-browser"
USER = 1000
MEMORY = 2 << 30  # half of it for the site


def shared_image() -> Path:
    if not (image := ASSETS / "images/browser.erofs").exists():
        raise Failure("there is no browser to add; run `carrel image build browser`")
    return image


def unpack(scratch: Path) -> Tree:
    with progress("unpacking the browser", quiet=True):
        run_to_end("fsck.erofs", f"--extract={scratch / 'browser'}", "--no-preserve-owner",
                   "--preserve-perms", shared_image())
    browser = read_directory(scratch / "browser", left_out=scratch)
    for path, node in browser.walk():
        node.borrowed = None  # These copies are ours to move.
        node.uid = node.gid = USER if f"{path}/".startswith("./home/browser/") else 0
    return browser


def add_browser(tree: Tree, scratch: Path) -> None:
    tree.root.entries[FOLDER] = unpack(scratch).root
    # So that downloads are where the manual says, unless the image has a use for the name.
    home = tree.root.entries.setdefault("home", Directory())
    if isinstance(home, Directory):
        link = Node(stat.S_IFLNK | 0o777, target=f"/{FOLDER}/home/browser")
        home.entries.setdefault("browser", link)

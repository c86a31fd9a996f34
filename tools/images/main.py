"""The slow half of `carrel image import` and `image build`; see host/cli/commands/image.c."""

import argparse
import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.common import CARREL, Failure, say

from . import browser_root, erofs, registry
from .importer import import_image
from .programs import exit_on_signals, require
from .tree import quoted
from .unpack import os_errors_as_failures, naming

PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]+")
BROWSER_MEMORY = 1 << 30
TO_PACK = {"fakeroot": "fakeroot", "mkfs.erofs": "erofs-utils"}
TO_BUILD = TO_PACK | {"mmdebstrap": "mmdebstrap"}
FOR_BROWSER = {"certutil": "libnss3-tools", "fc-cache": "fontconfig"}


class BadUsage(Failure):
    """Ends the script with status 2."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    fd = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


@contextmanager
def scratch_folder(prefix: Path) -> Iterator[Path]:
    """Carrel removes one whose lock nobody holds, and looks while it holds the parent's."""
    for folder in reversed(prefix.parents):
        folder.mkdir(0o700, exist_ok=True)
    with locked(prefix.parent):
        scratch = Path(tempfile.mkdtemp(prefix=prefix.name, dir=prefix.parent))
        fcntl.flock(os.open(scratch, os.O_RDONLY), fcntl.LOCK_EX)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def hand_over(options: argparse.Namespace, image: Path) -> int:
    return subprocess.call([CARREL, "image", "import", "--tenant", options.tenant, options.name,
                            image])


def run_import(options: argparse.Namespace) -> int:
    require(TO_PACK)
    source = None if options.source == "-" else Path(options.source).absolute()
    with naming(f"cannot import {quoted(options.source) if source else 'standard input'}"):
        is_missing = source and not (options.source and source.exists())
        reference = registry.reference_in(options.source) if is_missing else None
        if is_missing and not reference:
            raise Failure("there is no such file; for a registry's image, give its tag too, or "
                          f"start with {registry.SCHEME}")
        if reference and options.ref is not None:
            raise Failure("it names one image of a registry, so --ref has nothing to choose from")
        if options.browser:
            browser_root.shared_image()  # Before a long download.
        with scratch_folder(options.scratch) as scratch:
            with os_errors_as_failures():
                if reference:
                    source = registry.pull(reference, scratch)
                import_image(source, options.ref, scratch, scratch / "image", options.browser)
            return hand_over(options, scratch / "image")


def run_build(options: argparse.Namespace) -> int:
    # Not at the top: an import does without apt and the cache.
    from support import debian

    from . import recipes

    packages = [name for given in options.package for name in given.replace(",", " ").split()]
    recipe = options.recipe or (options.name if recipes.exists(options.name) else "base")
    if wrong := [name for name in packages if not PACKAGE.fullmatch(name)]:
        raise BadUsage(f"{quoted(wrong[0])} cannot be the name of a Debian package")
    if not recipe.isalnum() or not recipes.exists(recipe):
        raise BadUsage(f"--from takes base or browser, not {quoted(recipe)}")
    if not packages and recipe != options.name:
        raise BadUsage("an image that is not base or browser needs at least one --package")
    debian.require_apt()
    require(TO_BUILD | (FOR_BROWSER if recipe == "browser" else {}))
    with naming(f"cannot build the image '{options.name}'"):
        if not packages:
            recipes.discard_damaged(recipe)
            recipes.install(recipe)
            return 0
        with scratch_folder(options.scratch) as scratch:
            recipes.build_with(recipe, packages, scratch / "image")
            if recipe == "browser":
                erofs.append_settings(scratch / "image",
                                      erofs.encode_settings({"memory": BROWSER_MEMORY}))
            return hand_over(options, scratch / "image")


def main() -> int:
    parser = argparse.ArgumentParser(description="Run by `carrel image`; see its --help.")
    parser.add_argument("action", choices=["import", "build"])
    parser.add_argument("tenant")
    parser.add_argument("scratch", type=Path, help="how the path of a scratch folder starts")
    parser.add_argument("name")
    parser.add_argument("source", nargs="?")
    parser.add_argument("--ref")
    parser.add_argument("--browser", action="store_true")
    parser.add_argument("--package", action="append", default=[])
    parser.add_argument("--from", dest="recipe")
    options = parser.parse_args()
    sys.argv[0] = "carrel"  # whose messages these are
    exit_on_signals()
    try:
        return run_import(options) if options.action == "import" else run_build(options)
    except BadUsage as error:
        say(str(error))
        return 2

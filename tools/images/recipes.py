"""Images from Debian's packages, by way of the script `build`."""

import re
import subprocess
from pathlib import Path

from support import cache, debian
from support.common import ARCH, ASSETS, CARREL, CHECKOUT, Failure, say
from support.progress import progress

from . import erofs
from .programs import run_to_end

RECIPES = CHECKOUT / "tools/images"
# Debian takes it for granted, and a program on a terminal needs it.
TERMINAL_TYPES = "ncurses-base"


def exists(recipe: str) -> bool:
    return (RECIPES / f"{recipe}.packages").is_file()


def key_of(packages: list[str]) -> str:
    return cache.digest(ARCH, *debian.versions(packages),
                        *cache.significant_lines(RECIPES / "build"))


def entry_name(recipe: str) -> str:
    packages = [package for name in dict.fromkeys(["base", recipe])
                for package in cache.significant_lines(RECIPES / f"{name}.packages")]
    return f"{recipe}-{key_of(packages)}.erofs"


def shared_path(recipe: str) -> Path:
    return ASSETS / "images" / f"{recipe}.erofs"


def install(recipe: str) -> None:
    """Makes it serve every tenant."""
    def make(output: Path) -> None:
        with progress(f"making the image {recipe}"):
            run_to_end(RECIPES / "build", recipe, output)
            erofs.stamp(output)

    # A snapshot runs only on the build that it was made on.
    cache.place(cache.entry(entry_name(recipe), make), shared_path(recipe), keep_old=True)


def discard_damaged(recipe: str) -> None:
    """So that install() copies it from the cache again, or else makes it anew."""
    for path in {cache.directory() / entry_name(recipe), shared_path(recipe).resolve()}:
        verdict = subprocess.run([CARREL, "image", "verify", path], capture_output=True, text=True)
        if re.search("was altered or damaged|is cut off", verdict.stderr):
            say(f"removing {path}, which is damaged")
            path.unlink()


def build_with(recipe: str, packages: list[str], output: Path) -> None:
    # apt takes a name that it does not know for a pattern, so the answer's names count.
    known = {found.partition("=")[0] for found in debian.versions([TERMINAL_TYPES, *packages])}
    if unknown := [package for package in packages if package not in known]:
        raise Failure(f"apt has no package {unknown[0]}; see apt-cache search")
    with progress(f"making an image with {', '.join(packages)}"):
        run_to_end(RECIPES / "build", recipe, output, TERMINAL_TYPES, *packages)

"""Images from Debian's packages, by way of the script `build`."""

from pathlib import Path

from support import cache, debian
from support.common import ASSETS, CHECKOUT, Failure
from support.progress import progress

from .programs import run_to_end

RECIPES = CHECKOUT / "tools/images"
# Debian takes it for granted, and a program on a terminal needs it.
TERMINAL_TYPES = "ncurses-base"


def exists(recipe: str) -> bool:
    return (RECIPES / f"{recipe}.packages").is_file()


def install(recipe: str) -> None:
    """Makes it serve every tenant."""
    def make(output: Path) -> None:
        with progress(f"making the image {recipe}"):
            run_to_end(RECIPES / "build", recipe, output)

    packages = [package for name in dict.fromkeys(["base", recipe])
                for package in cache.significant_lines(RECIPES / f"{name}.packages")]
    key = cache.digest(*debian.versions(packages), *cache.significant_lines(RECIPES / "build"))
    # A snapshot runs only on the build that it was made on.
    cache.place(cache.entry(f"{recipe}-{key}.erofs", make), ASSETS / "images" / f"{recipe}.erofs",
                keep_old=True)


def build_with(recipe: str, packages: list[str], output: Path) -> None:
    # apt takes a name that it does not know for a pattern, so the answer's names count.
    known = {found.partition("=")[0] for found in debian.versions([TERMINAL_TYPES, *packages])}
    if unknown := [package for package in packages if package not in known]:
        raise Failure(f"apt has no package {unknown[0]}; see apt-cache search")
    with progress(f"making an image with {', '.join(packages)}"):
        run_to_end(RECIPES / "build", recipe, output, TERMINAL_TYPES, *packages)

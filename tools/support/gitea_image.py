"""The image of the example for researchers, for its test and its benchmark. They have no registry,
so Gitea comes from conda-forge, and the other programs of its container from Debian."""

import shutil
from pathlib import Path

from images import browser_root, recipes

from . import cache
from .common import BUILD, CARREL, Failure, run
from .progress import progress

PATH = BUILD / "gitea.erofs"
PROGRAM = BUILD / "conda/bin/gitea"
NEEDS = "it needs Gitea, which tools/setup --tests installs"
PACKAGES = ["git", "sqlite3"]


def make(output: Path) -> None:
    root, home = output.with_name("root"), output.with_name("home")
    with progress("making the image of Gitea"):
        run(recipes.RECIPES / "build", "base", f"{root}/", *PACKAGES)
        shutil.copy(PROGRAM, root / "usr/bin")
        run("env", f"CARREL_HOME={home}", CARREL, "image", "import", "gitea", root, "--browser")
    (home / "tenants/default/images/gitea.erofs").rename(output)


def install() -> None:
    if not PROGRAM.exists():
        raise Failure(NEEDS)
    key = cache.digest(str(PROGRAM.resolve()), browser_root.shared_image().resolve().name,
                       *PACKAGES, *cache.significant_lines(Path(browser_root.__file__)))
    cache.link(PATH, cache.entry(f"gitea-{key}.erofs", make))

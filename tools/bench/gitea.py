"""An issue's page from a real Gitea, saved with its scripts and styles."""

import os
import sys
from pathlib import Path

from support import cache
from support.common import BUILD, CHECKOUT, Failure, run, say

from .meters import Unavailable

ENTRY = "gitea-page"
HOST = "gitea.test"
PAGE = "/issue.html"


def save(output: Path) -> None:
    say("saving a page of Gitea's")
    paths = os.pathsep.join(str(CHECKOUT / path) for path in ("tools", "tools/python", "tests/e2e"))
    run("env", f"PYTHONPATH={paths}", sys.executable, "-P",
        CHECKOUT / "tests/e2e/apps/save_page.py", HOST, output)


def fetch() -> None:
    """Without it the benchmark still runs, and lacks one figure."""
    try:
        if (BUILD / "conda/bin/gitea").exists():
            cache.entry(ENTRY, save)
    except (Failure, OSError) as error:
        say(f"cannot save a page of Gitea's: {error}")


def folder() -> Path:
    if not (cache.directory() / ENTRY).exists():
        raise Unavailable("it needs Gitea, which tools/setup --tests installs")
    return cache.directory() / ENTRY

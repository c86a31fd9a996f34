"""microsandbox, from its makers' npm package, on a local root and with no network."""

import hashlib
import os
import shutil
from pathlib import Path

from support import cache
from support.common import Failure, run, say

from .meters import Unavailable
from .process import Process

VERSION = "0.6.18"
PACKAGE = f"@superradcompany/microsandbox-linux-x64-gnu@{VERSION}"
SHA256 = "33d6e3110495a9faa066af50a57e5104ddd3a980ab7513af33ad0fc64fd76c7b"
ENTRY = f"microsandbox-{VERSION}"


def download(output: Path) -> None:
    say(f"fetching microsandbox {VERSION}")
    scratch = output.parent
    run("npm", "pack", "--silent", "--ignore-scripts", PACKAGE, cwd=scratch)
    (archive,) = scratch.glob("*.tgz")
    if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
        raise Failure(f"{PACKAGE} does not have the expected checksum")
    run("tar", "--extract", "--file", archive, "package/bin", "package/lib", cwd=scratch)
    (scratch / "package").rename(output)


def fetch() -> None:
    """Without it the benchmark still runs, and lacks one ratio."""
    if not shutil.which("npm") and not (cache.directory() / ENTRY).exists():
        say("npm is not installed, so microsandbox cannot be fetched")
        return
    try:
        cache.entry(ENTRY, download)
    except (Failure, OSError) as error:
        say(f"cannot fetch microsandbox: {error}")


class Microsandbox:
    def __init__(self, folder: Path):
        if not (cache.directory() / ENTRY).exists():
            raise Unavailable("microsandbox is not in the cache; with npm installed, run "
                              "tools/bench/run --fetch outside the lab")
        self.folder = folder / "msb"
        shutil.copytree(cache.directory() / ENTRY, self.folder)
        # The smallest root that has echo, in a program that loads no library.
        self.root = self.folder / "root"
        for name in ("bin", "dev", "etc", "proc", "run", "sys", "tmp"):
            (self.root / name).mkdir(parents=True)
        shutil.copy("/bin/busybox", self.root / "bin")
        for applet in ("echo", "sh"):
            (self.root / "bin" / applet).symlink_to("busybox")
        (self.root / "etc/passwd").write_text("root:x:0:0:root:/:/bin/sh\n")
        (self.root / "etc/group").write_text("root:x:0:\n")

    def running(self, *command: str) -> Process:
        """In an empty network namespace, so that it can contact nothing."""
        as_user = [] if os.geteuid() == 0 else ["--map-current-user"]
        return Process(["/usr/bin/unshare", "--net", *as_user, self.folder / "bin/msb", "run",
                        "--quiet", "--no-tty", "--no-net", "--cpus", "1", "--memory", "256M",
                        self.root, "--", *command],
                       {"HOME": str(self.folder), "PATH": "/usr/bin"})

"""What all the scripts share: the checkout's paths, messages, and running other programs."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parents[2]
# Architectures go by Debian's names. $CARREL_ARCH asks for programs, kernels and images for another
# one than this machine's, in a build folder of their own.
NATIVE_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
ARCH = os.environ.get("CARREL_ARCH") or NATIVE_ARCH
BUILD = CHECKOUT / (f"build-{ARCH}" if os.environ.get("CARREL_ARCH") else "build")
# How the names of the compiler and binutils for ARCH start.
CROSS_PREFIX = "" if ARCH == NATIVE_ARCH else "aarch64-linux-gnu-"
# An installed `carrel` runs these scripts from a copy of the checkout that has no build/. It says
# where it is, and where the user's kernel and images go.
CARREL = Path(os.environ.get("CARREL") or BUILD / "carrel")
ASSETS = Path(os.environ.get("CARREL_ASSETS") or BUILD / "assets").absolute()

Word = str | Path


class Failure(Exception):
    """Ends a script. The message names the cause."""


def say(message: str) -> None:
    print(f"{Path(sys.argv[0]).stem}: {message}", file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Safe for a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def last_lines(text: str, count: int = 30) -> str:
    return "\n".join(text.splitlines()[-count:])


def run(*command: Word, cwd: Path | None = None, stdin: str = "") -> str:
    """Returns the command's output. What it printed is shown only if it fails."""
    try:
        done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True,
                              errors="replace")
    except FileNotFoundError:
        raise Failure(f"{command[0]} is not installed; run tools/setup") from None
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed:\n{last_lines(done.stdout + done.stderr)}")
    return done.stdout


def run_script(main: Callable[[], int], failure_status: int = 1) -> NoReturn:
    # Debian leaves these off an ordinary user's PATH, and mke2fs and depmod are there.
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    try:
        if ARCH not in (NATIVE_ARCH, "arm64"):
            raise Failure(f"CARREL_ARCH must be arm64 or this machine's own, not {ARCH!r}")
        sys.exit(main())
    except (Failure, OSError) as error:
        say(str(error))
        sys.exit(failure_status)
    except KeyboardInterrupt:
        sys.exit(130)

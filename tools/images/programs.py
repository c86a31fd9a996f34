"""The other programs that make an image."""

import os
import re
import shutil
import signal
import subprocess
import sys

from support.common import Failure, Word


def require(programs: dict[str, str]) -> None:
    """Each program, and the Debian package that has it."""
    if missing := [package for program, package in programs.items() if not shutil.which(program)]:
        raise Failure(f"making this image needs: apt-get install {' '.join(missing)}")


def exit_on_signals() -> None:
    """So that scratch files are removed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))


def run_to_end(*command: Word) -> None:
    """Fails with the one line of its output that best names the cause."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace",
                          process_group=0) as child:
        try:
            lines = child.communicate()[0].splitlines()
        except BaseException:
            # fakeroot ends its daemon on this signal alone.
            os.killpg(child.pid, signal.SIGINT)
            child.communicate()
            raise
    if child.returncode != 0:
        causes = [line for line in lines if re.match(r"E: |<E> | \S+ : ", line)] or lines[-1:]
        raise Failure(re.sub(r"^(E:|<E>)? ", "", causes[0]) if causes else f"{command[0]} failed")

"""The VMM's threads under ThreadSanitizer, against the fake KVM in tests/threads."""

import subprocess

from ..common import last_lines
from . import builds
from .tally import Tally

PROGRAM = "tests/threads/threads"
SECONDS = 120


def run_stage() -> Tally:
    builds.TSAN.make("building the VMM with ThreadSanitizer", PROGRAM)
    done = subprocess.run(
        ["timeout", str(SECONDS), *builds.fixed_addresses(), builds.TSAN.folder / PROGRAM],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    tally = Tally(done.stdout.count("passed: "))
    if done.returncode != 0 or done.stderr:
        tally.fail("the VMM's threads", f"{done.stdout}{last_lines(done.stderr, 150)}\n"
                                        f"exit status {done.returncode}")
    return tally

"""The stages that run on the arm64 lab: a smoke test, and the tests that depend on the machine."""

import os
import subprocess

from ..common import CHECKOUT, Failure, last_lines
from . import end_to_end
from .tally import Tally

SMOKE = "tests/e2e/vm/test_arm64_smoke.py"
SMOKE_SECONDS = 900
FILES = [f"tests/e2e/vm/test_{name}.py" for name in [
    "arm64_smoke", "machine", "devices", "snapshots", "sleep", "streams_across_restores",
    "fork_trees", "forks_under_load", "network", "installed"]]
SECONDS = 2 * 3600
LAB = ["CARREL_LAB_HOST=arm64", "CARREL_ARCH=arm64"]


def set_up(*options: str) -> None:
    done = subprocess.run([CHECKOUT / "tools/setup", *options], stdin=subprocess.DEVNULL,
                          env=os.environ | {"CARREL_ARCH": "arm64"}, capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(f"the setup for arm64 failed:\n{last_lines(done.stderr)}")


def run_smoke() -> Tally:
    set_up("--quick")
    lab = end_to_end.in_lab(SMOKE_SECONDS, *LAB, "CARREL_LAB_KEEP=0")
    return end_to_end.run_pytest("arm64-smoke", lab, [SMOKE], live=False)


def run_stage(arguments: list[str]) -> Tally:
    """tools/test has done the setup."""
    selection = arguments if end_to_end.names_files(arguments) else [*FILES, *arguments]
    return end_to_end.run_pytest("arm64", end_to_end.in_lab(SECONDS, *LAB),
                                 ["-m", "not x86 and not xsave and not released", *selection],
                                 live=True)

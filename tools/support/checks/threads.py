"""The two programs that have threads, under ThreadSanitizer: the VMM against the fake KVM in
tests/threads, and the gateway against clients and servers on loopback."""

import subprocess

from ..common import Word, last_lines
from . import builds, end_to_end
from .tally import Tally

VMM = "tests/threads/threads"
GATEWAY = "tests/threads/carrel-gateway"
GATEWAY_TESTS = "tests/e2e/host/test_gateway_threads.py"
SECONDS = 120


def run_vmm() -> Tally:
    done = subprocess.run(
        ["timeout", str(SECONDS), *builds.fixed_addresses(), builds.TSAN.folder / VMM],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    tally = Tally(done.stdout.count("passed: "))
    if done.returncode != 0 or done.stderr:
        tally.fail("the VMM's threads", f"{done.stdout}{last_lines(done.stderr, 150)}\n"
                                        f"exit status {done.returncode}")
    return tally


def run_gateway() -> Tally:
    wrapper: list[Word] = ["timeout", str(SECONDS), *builds.fixed_addresses(), "env",
                           f"CARREL_TEST_GATEWAY={builds.TSAN.folder / GATEWAY}"]
    return end_to_end.run_pytest("threads", wrapper, [GATEWAY_TESTS], live=False)


def run_stage() -> Tally:
    builds.TSAN.make("building with ThreadSanitizer", VMM, GATEWAY)
    tally = run_vmm()
    tally.add(run_gateway())
    return tally

"""The Criterion suites, under AddressSanitizer and UndefinedBehaviorSanitizer."""

import json
import os
import re
import subprocess

from ..common import CHECKOUT, Failure, last_lines, run
from ..setup import configure, progress
from .tally import Tally

FOLDER = CHECKOUT / "build-asan"
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "abort_on_error=1",
                     "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1"}
# Criterion passes a test that leaks, because the report comes after its verdict.
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")


def judge(suite: str, status: int, output: str) -> Tally:
    summary = re.search(r"Passing: (\d+)", output)
    tally = Tally(int(summary[1]) if summary else 0)
    failed = re.findall(r"^\[FAIL\] (\S+?):? ", output, re.MULTILINE)
    if failed or status != 0 or tally.passed == 0 or SANITIZER_REPORT.search(output):
        print(f"---- unit-{suite}, exit status {status}\n{last_lines(output, 150)}", flush=True)
        tally.failures = failed or [f"unit-{suite} crashed, leaked, timed out or ran no test"]
    return tally


def run_stage(suites: list[str]) -> Tally:
    configure(FOLDER, "-Db_sanitize=address,undefined", "-Dc_args=-fno-sanitize-recover=all")
    if "no work to do" not in run("ninja", "-C", FOLDER, "-n", "meson-test-prereq"):
        with progress("building the unit tests"):
            run("nice", "ninja", "-C", FOLDER, "meson-test-prereq")
    log = FOLDER / "meson-logs/testlog.json"
    log.unlink(missing_ok=True)
    done = subprocess.run(["meson", "test", "--no-rebuild", "-C", FOLDER, *suites], text=True,
                          env=os.environ | SANITIZER_OPTIONS, stdin=subprocess.DEVNULL,
                          capture_output=True)
    records = log.read_text().splitlines() if log.exists() else []
    if not records:
        raise Failure(f"no suite ran: {last_lines(done.stdout + done.stderr)}")
    tally = Tally()
    for record in map(json.loads, records):
        tally.add(judge(record["name"], record["returncode"],
                        record.get("stdout", "") + record.get("stderr", "")))
    return tally

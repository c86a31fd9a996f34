"""Faults at each step of an operation.

The steps are not listed by hand. strace records the system calls with which a clean run changes the
disk, and then injects a fault into each in turn, so a step that is added later is tested too."""

import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

from .waiting import scaled

CALLS = ("openat,mkdirat,write,pwrite64,ftruncate,fsync,fdatasync,linkat,symlinkat,renameat,"
         "unlinkat,copy_file_range")
KILL = "signal=KILL"
# strace cancels a call by putting an invalid one in its place, for which the VMM's filter kills.
FULL = "error=ENOSPC:syscall=getpid"
SIGNS = {KILL: "killed by SIGKILL", FULL: "(INJECTED)"}  # in its log


@dataclass(frozen=True)
class Step:
    process: str
    call: str
    nth: int
    folder: str | None  # only the calls on this path are counted

    def injecting(self, fault):
        """The options of strace."""
        return [*(["-P", self.folder] if self.folder else []), "-e", self.call,
                "-e", f"inject={self.call}:{fault}:when={self.nth}"]


@contextmanager
def traced(pid, log, *options):
    with subprocess.Popen(["strace", "-p", str(pid), "-y", "-s0", "-o", log, *options],
                          stderr=subprocess.PIPE) as strace:
        assert b"attached" in strace.stderr.readline()
        try:
            yield
        finally:
            strace.terminate()
            strace.wait(scaled(10))


def call_that_met(fault, log):
    """Its line in the log, which is empty if the fault has not come yet."""
    before, sign, _ = log.read_text().partition(SIGNS[fault])
    return re.findall(r"^\w+\(.*", before, re.MULTILINE)[-1] if sign else ""


def steps_in(process, log, home, longest_run=10):
    """Of a long run of like calls, which is the pages being written, only a few are kept.

    The memory watchdog opens files in /proc at any time, so opens are counted for each folder."""
    counts, steps = Counter(), {}
    for call, arguments in re.findall(r"^(\w+)\((.*)", log.read_text(), re.MULTILINE):
        folder = None
        if call == "openat":
            base, path = re.match(r'-?\w+(?:<(.*?)>)?, "(.*?)"', arguments).groups()
            folder = path if path.startswith("/") else base
        counts[call, folder] += 1
        creates = "O_TMPFILE" in arguments or "O_EXCL" in arguments
        if str(home) in arguments and (call != "openat" or creates):
            steps.setdefault(call, []).append(Step(process, call, counts[call, folder], folder))
    return [step for like in steps.values()
            for step in (like if len(like) < longest_run else [like[0], like[len(like) // 2]])]

"""Processor time and peak memory, which other work on the host hardly changes."""

import ctypes
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PR_SET_CHILD_SUBREAPER = 36
CPUCLOCK_SCHED = 2


class Cost(NamedTuple):
    ms: float
    mib: float


def of_command(carrel, *args):
    """A child of Python starts with Python's peak memory, so a shell starts it and we adopt it."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    script = 'exec 3<&0; { read -r _ <&3; exec "$@"; } >/dev/null & echo $!'
    with subprocess.Popen(["sh", "-c", script, "sh", carrel.program, *map(str, args)],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=carrel.env) as shell:
        pid = int(shell.stdout.readline())
        shell.wait()
    _, status, usage = os.wait4(pid, 0)
    assert status == 0, f"carrel {args[0]} failed"
    return Cost(1000 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024)


def so_far(pid):
    with suppress(OSError, TypeError):  # It has ended.
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        return Cost(1000 * time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED), int(peak[1]) / 1024)
    return Cost(0, 0)


def of_processes(find, work):
    """What the processes that find() lists spend on work(), and the peak of the largest."""
    before = {pid: so_far(pid).ms for pid in find()}
    work()
    after = {pid: so_far(pid) for pid in find()}
    return Cost(sum(cost.ms - before.get(pid, 0) for pid, cost in after.items() if cost.ms),
                max(cost.mib for cost in after.values()))

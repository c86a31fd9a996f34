"""What a process holds, and how to leave it short."""

import os
import re
import resource
from contextlib import contextmanager
from pathlib import Path


def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def memory_bytes(pid, field):
    """`field` is one of /proc/PID/status, such as VmHWM."""
    return int(re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def set_soft_limit(pid, kind, value):
    """Returns what it was."""
    return resource.prlimit(pid, kind, (value, resource.prlimit(pid, kind)[1]))[0]


@contextmanager
def limited(pid, kind, value):
    before = set_soft_limit(pid, kind, value)
    try:
        yield
    finally:
        set_soft_limit(pid, kind, before)

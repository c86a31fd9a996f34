"""What is read before and after the thing measured: the clock, or the kernel's counters."""

import ctypes
import os
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

Reading = dict[str, float]  # by unit
Meter = Callable[[], Reading]

SYS_PERF_EVENT_OPEN = 298
PERF_FLAG_FD_CLOEXEC = 8
TYPE_SOFTWARE, TYPE_TRACEPOINT = 1, 2
SOFTWARE_PAGE_FAULTS, SOFTWARE_DUMMY = 2, 9
DISABLED, INHERIT, ENABLE_ON_EXEC = 1 << 0, 1 << 1, 1 << 12
TRACING_FOLDERS = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"]
TRACEPOINTS = {"system_calls": "raw_syscalls/sys_enter", "vm_exits": "kvm/kvm_exit",
               "guest_page_faults": "kvm/kvm_page_fault"}


class Unavailable(Exception):
    """A measurement cannot be made on this host. The message says why."""


def clock() -> Reading:
    return {"ms": time.perf_counter() * 1000}


def since(start: Reading, meter: Meter) -> Reading:
    return {unit: value - start[unit] for unit, value in meter().items()}


def tracepoint_id(name: str) -> int:
    for folder in TRACING_FOLDERS:
        path = f"{folder}/events/{name}/id"
        if os.access(path, os.R_OK):
            return int(Path(path).read_text())
    raise Unavailable(f"cannot read the tracepoint {name}; counting needs root and tracefs")


def open_counter(kind: int, event: int, flags: int) -> int:
    attributes = struct.pack("IIQ24xQ16x", kind, 64, event, flags)
    this_process, any_cpu, no_group = map(ctypes.c_long, (0, -1, -1))
    fd: int = ctypes.CDLL(None, use_errno=True).syscall(
        SYS_PERF_EVENT_OPEN, ctypes.create_string_buffer(attributes), this_process, any_cpu,
        no_group, ctypes.c_long(PERF_FLAG_FD_CLOEXEC))
    if fd < 0:
        raise Unavailable(f"cannot open a counter: {os.strerror(ctypes.get_errno())}")
    return fd


@contextmanager
def counters() -> Iterator[Meter]:
    """Counts in each program that this process starts from now on, and in all its descendants."""
    events = {unit: (TYPE_TRACEPOINT, tracepoint_id(name)) for unit, name in TRACEPOINTS.items()}
    events["host_page_faults"] = (TYPE_SOFTWARE, SOFTWARE_PAGE_FAULTS)
    with ExitStack() as opened:
        # Where a child inherits every counter, the kernel may swap its set with its parent's, and
        # its exec then uses up ENABLE_ON_EXEC for all later children. So keep one back.
        opened.callback(os.close, open_counter(TYPE_SOFTWARE, SOFTWARE_DUMMY, DISABLED))
        fds = {}
        for unit, event in events.items():
            fds[unit] = open_counter(*event, DISABLED | INHERIT | ENABLE_ON_EXEC)
            opened.callback(os.close, fds[unit])
        yield lambda: {unit: struct.unpack("Q", os.read(fd, 8))[0] for unit, fd in fds.items()}

"""Runs one command in QEMU, which stands in for a machine whose CPU can run KVM."""

import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .. import cache
from ..common import CHECKOUT, Failure, Word, last_lines, say
from . import disks
from .connection import Connection

KERNEL_OPTIONS = ("quiet panic=-1 mitigations=off init_on_alloc=0 audit=0 nowatchdog "
                  "cryptomgr.notests lsm=landlock,yama")
CLOCKS = ("wall", "instructions")
BOOT_SECONDS = 300
GRACE_SECONDS = 10
NUDGE_SECONDS = 1
TIMED_OUT = 124


@dataclass
class Machine:
    qemu: list[Word]  # The program, and the options that choose its processors and its board.
    kernel: Path
    initramfs: Path
    kernel_options: str
    system: Path = Path("/")  # Its /usr, /etc and /opt are the lab's.

    def shares(self) -> list[tuple[Path, Path, bool]]:
        """Each folder's place in the lab, its place here, and whether it is writable. A folder
        comes before those inside it."""
        system = [(Path("/", name), self.system / name, False) for name in ("usr", "etc", "opt")]
        own = [(cache.directory(), cache.directory(), False), (CHECKOUT, CHECKOUT, True)]
        return sorted(share for share in system + own if share[1].is_dir())


def job_script(command: list[str], environment: dict[str, str]) -> str:
    settings = [f"{name}={value}" for name, value in environment.items()]
    # env would take a command with "=" in its name for one more setting, so sh comes between.
    words = ["/usr/bin/env", "-i", "--", *settings, "/bin/sh", "-c", 'exec "$@"', "lab", *command]
    return f"cd {shlex.quote(str(CHECKOUT))} && exec {shlex.join(words)}\n"


def lab_clock() -> str:
    clock = os.environ.get("CARREL_LAB_CLOCK") or "wall"
    if clock not in CLOCKS:
        raise Failure(f"CARREL_LAB_CLOCK must be {' or '.join(CLOCKS)}, not {clock!r}")
    return clock


def counts_instructions() -> bool:
    return lab_clock() == "instructions"


def qemu_command(machine: Machine, connection: Connection, root: IO[bytes],
                 kept: IO[bytes] | None) -> list[Word]:
    command: list[Word] = [
        "setpriv", "--pdeathsig", "KILL", *machine.qemu, "-nodefaults", "-no-reboot",
        "-m", os.environ.get("CARREL_LAB_MEMORY") or "8G",
        "-display", "none", "-serial", "stdio", "-nic", "none",
        "-kernel", machine.kernel, "-initrd", machine.initramfs,
        "-append", f"{KERNEL_OPTIONS} {machine.kernel_options}",
        "-device", "virtio-serial-pci,max_ports=4"]
    if counts_instructions():
        command += ["-icount", "shift=0,align=off"]
    for port, end in enumerate(connection.far_ends, start=1):
        command += ["-chardev", f"socket,id=port{port},fd={end.fileno()}",
                    "-device", f"virtserialport,chardev=port{port},nr={port}"]
    drive = "if=virtio,format=raw,discard=unmap,file.locking=off,werror=report"
    command += ["-drive", f"{drive},cache=unsafe,file={disks.path_of(root)}"]
    if kept:
        command += ["-drive", f"{drive},cache=writeback,file={disks.path_of(kept)}"]
    for number, (_, path, writable) in enumerate(machine.shares()):
        command += ["-virtfs", f"local,path={str(path).replace(',', ',,')},mount_tag=share{number},"
                    f"security_model=none,multidevs=remap,readonly={'off' if writable else 'on'}"]
    return command


class Watchdog(threading.Thread):
    """Ends a lab that does not boot, or whose command runs past its time, and wakes one that has
    stalled."""

    def __init__(self, qemu: "subprocess.Popen[bytes]", connection: Connection, seconds: float):
        super().__init__(daemon=True)
        self.qemu, self.connection, self.seconds = qemu, connection, seconds
        self.finished = threading.Event()
        self.timed_out = False

    def finishes_in_time(self) -> bool:
        """The emulated processor can miss its timer. It then stays halted, or stays in one guest,
        until some other interrupt comes. Signal 0 makes one, and does nothing else."""
        start = time.monotonic()
        while not self.finished.wait(NUDGE_SECONDS):
            if self.seconds and time.monotonic() - start > self.seconds:
                return False
            self.connection.send_signal(0)
        return True

    def run(self) -> None:
        if self.connection.started.wait(BOOT_SECONDS):
            if self.finishes_in_time():
                return
            self.timed_out = True
            self.connection.send_signal(signal.SIGTERM)
            self.finished.wait(GRACE_SECONDS)
        self.qemu.kill()


def open_console() -> IO[bytes]:
    log = os.environ.get("CARREL_LAB_CONSOLE")
    return open(log, "w+b") if log else tempfile.TemporaryFile()


def stopped_early(console: IO[bytes]) -> Failure:
    console.seek(0)
    return Failure("the emulated host stopped early. Its console ends:\n"
                   + last_lines(console.read().decode(errors="replace"), 40))


def supervise(emulator: "subprocess.Popen[bytes]", connection: Connection, console: IO[bytes],
              seconds: float) -> int:
    """Relays until the command has ended, ends the emulator, and returns the status."""
    watchdog = Watchdog(emulator, connection, seconds)
    watchdog.start()
    try:
        status = connection.relay()
    finally:
        watchdog.finished.set()
        emulator.kill()
        emulator.wait()
    if watchdog.timed_out:
        say(f"timed out after {seconds:g} s; CARREL_LAB_TIMEOUT sets the limit")
        return TIMED_OUT
    if status is None:
        raise stopped_early(console)
    return status


def run_command(machine: Machine, command: list[str], environment: dict[str, str],
                seconds: float) -> int:
    shares = "".join(f"share{number} {'rw' if writable else 'ro'} {path}\n"
                     for number, (path, _, writable) in enumerate(machine.shares()))
    root = disks.root_disk({"shares": shares, "job": job_script(command, environment)})
    kept = None if os.environ.get("CARREL_LAB_KEEP") == "0" else disks.kept_disk()
    connection = Connection()
    console = open_console()
    # QEMU shares the kept disk's lock, so that the lock lasts for as long as it can write.
    inherited = [file.fileno() for file in (*connection.far_ends, kept) if file]
    qemu = subprocess.Popen(qemu_command(machine, connection, root, kept), stdin=subprocess.DEVNULL,
                            stdout=console, stderr=console, pass_fds=inherited,
                            start_new_session=True)
    for end in connection.far_ends:
        end.close()
    return supervise(qemu, connection, console, seconds)

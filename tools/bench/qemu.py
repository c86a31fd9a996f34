"""QEMU's microvm, with Carrel's kernel and image and all that it can do without turned off."""

import json
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from support.common import BUILD, Failure, Word

from .meters import Unavailable
from .process import TIMEOUT_SECONDS, Process

PROGRAM = Path("/usr/bin/qemu-system-x86_64")
FIRMWARE = Path("/usr/share/qemu/qboot.rom")
MACHINE = "microvm,acpi=off,pit=off,pic=off,rtc=off,x-option-roms=off,memory-backend=ram"
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 reboot=t tsc=reliable no_timer_check "
                  "noreplace-smp rcupdate.rcu_expedited=1 swiotlb=noforce virtio_net.napi_tx=0")
HOST_ADDRESS = "10.0.2.2"  # where user networking puts the host's loopback
MONITOR_FD, STATE_FD = 3, 4
MONITOR = ["-chardev", f"socket,id=qmp,fd={MONITOR_FD}", "-mon", "chardev=qmp,mode=control"]


class Guest:
    """Speaks to peer_init.c on the serial console."""

    def __init__(self, process: Process):
        self.process = process

    def answer(self) -> str:
        output = ""
        while not (line := self.process.read_line()).startswith("="):
            output += line + "\n"
        if line != "=0":
            raise Failure(f"a command failed in QEMU's guest: {output}")
        return output

    def run(self, *command: str) -> str:
        self.process.write("\t".join(command) + "\n")
        return self.answer()


class Monitor:
    def __init__(self) -> None:
        self.ours, self.theirs = socket.socketpair()
        self.ours.settimeout(TIMEOUT_SECONDS)
        self.lines = self.ours.makefile("rb")

    def migrate(self, command: str, uri: str) -> None:
        """Only queues the commands, so QEMU never waits for this process. Memory is left out of the
        stream, because it is in a file already."""
        capabilities = [{"capability": name, "state": True}
                        for name in ("x-ignore-shared", "events")]
        for name, arguments in (("qmp_capabilities", {}),
                                ("migrate-set-capabilities", {"capabilities": capabilities}),
                                (command, {"uri": uri})):
            self.ours.sendall(json.dumps({"execute": name, "arguments": arguments}).encode())

    def wait_for(self, word: bytes, process: Process) -> None:
        self.theirs.close()
        while word not in (line := self.lines.readline()):
            if not line or b'"error"' in line or b'"failed"' in line:
                raise process.failure(f"cannot migrate {line.decode().strip()}")

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        self.lines.close()
        self.ours.close()
        self.theirs.close()


class Qemu:
    def __init__(self, folder: Path, kernel: Path, image: Path):
        for needed in (PROGRAM, FIRMWARE):
            if not needed.exists():
                raise Unavailable(f"{needed} is missing; install qemu-system-x86")
        self.kernel, self.image = kernel, image
        self.initramfs = Path(shutil.copy(BUILD / "tools/bench/peer-initramfs.cpio", folder))
        self.memory, self.state = folder / "qemu-memory", folder / "qemu-state"

    def process(self, memory: str, options: Sequence[Word], passed: Sequence[int] = ()) -> Process:
        return Process([
            PROGRAM, "-accel", "kvm", "-cpu", "host", "-smp", "1", "-M", MACHINE, "-m", "256M",
            "-object", f"{memory},id=ram,size=256M", "-bios", FIRMWARE,
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
            "-global", "virtio-mmio.force-legacy=false",
            "-drive", f"id=root,if=none,format=raw,readonly=on,aio=io_uring,file={self.image}",
            "-device", "virtio-blk-device,drive=root",
            "-netdev", "user,id=net,ipv6=off", "-device", "virtio-net-device,netdev=net",
            *options], {}, passed)

    def boot_options(self) -> list[Word]:
        return ["-kernel", self.kernel, "-initrd", self.initramfs, "-append", KERNEL_OPTIONS]

    def booting(self) -> Process:
        return self.process("memory-backend-ram", self.boot_options())

    @contextmanager
    def booted(self) -> Iterator[Guest]:
        with self.booting() as process:
            process.start()
            guest = Guest(process)
            guest.answer()
            yield guest

    def memory_file(self, share: str) -> str:
        return f"memory-backend-file,mem-path={self.memory},share={share}"

    def make_template(self) -> None:
        if self.state.exists():
            return
        with Monitor() as monitor, self.process(self.memory_file("on"),
                                                [*self.boot_options(), *MONITOR],
                                                [monitor.theirs.fileno()]) as process:
            process.start()
            Guest(process).answer()
            monitor.migrate("migrate", f"exec:/bin/cat >{self.state}")
            monitor.wait_for(b'"completed"', process)
            monitor.ours.sendall(b'{"execute": "quit"}')
            process.finish()

    @contextmanager
    def restoring(self) -> Iterator[tuple[Process, Monitor]]:
        """The process is not yet started. Its guest runs from the monitor's RESUME on."""
        with Monitor() as monitor, open(self.state, "rb") as state:
            monitor.migrate("migrate-incoming", f"fd:{STATE_FD}")
            with self.process(self.memory_file("off"), ["-incoming", "defer", *MONITOR],
                              [monitor.theirs.fileno(), state.fileno()]) as process:
                yield process, monitor

"""The Intel lab: Bochs emulates a Haswell with VT-x, which QEMU cannot.

Bochs has no way to share a folder. So this host has only BusyBox, Carrel's programs, the default
kernel and the image "base", at their usual paths, and nothing that it writes is kept."""

import os
import pty
import re
import shutil
import socket
import struct
import subprocess
import tempfile
import threading
import tty
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from .. import cache, kernels
from ..common import ASSETS, BUILD, Failure, run
from . import boot_files, disks, emulator
from .connection import Connection

MEMORY = 2 << 30
KERNEL_OPTIONS = "console=ttyS0 no_timer_check tsc=reliable i8042.noaux i8042.nokbd"
# The later models misreport the size of XSAVE's compacted area.
SETTINGS = f"""
cpu: model=corei7_haswell_4770, count=1, ips=200000000, reset_on_triple_fault=0
memory: guest={MEMORY >> 20}, host={MEMORY >> 20}
clock: sync=none, time0=utc
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
ata0-master: type=disk, path=disk, mode=flat
boot: disk
display_library: term
sound: driver=dummy
speaker: enabled=0
log: /dev/null
panic: action=fatal
"""
CONNECT_SECONDS = 60
PAGE = 4096
SECTOR = 512
CHUNK = 256 * SECTOR
CYLINDER = 16 * 63 * SECTOR
LOW_MEMORY = 0x9F000
FIRMWARE_TABLES = 1 << 20  # At the top of memory.
PT_LOAD, PT_NOTE = 1, 4
# From the x86/HVM direct boot ABI, known as PVH.
PVH_ENTRY_NOTE = re.compile(rb"\x04\0\0\0[\x04\x08]\0\0\0\x12\0\0\0Xen\0(....)", re.DOTALL)
START_INFO = struct.Struct("<4I4Q2I")
START_INFO_MAGIC = 0x336EC578
E820_RAM = 1


def files_to_carry() -> Iterator[Path]:
    programs = [path for path in BUILD.glob("carrel*") if path.is_file()]
    yield from (*programs, BUILD / "initramfs.cpio", ASSETS / "images/base.erofs")
    yield from (kernels.default(), *kernels.default().parent.glob("vmlinux.modules"))
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    yield from map(Path, set(re.findall(r"(/\S+) \(0x", linked)))


def own_initramfs(folder: Path, job: str) -> bytes:
    root = folder / "root"
    for path in files_to_carry():
        cache.link(root / path.relative_to("/"), path)
    (root / "job").write_bytes(os.fsencode(job))
    boot_files.write_cpio(root, folder / "cpio")
    return (folder / "cpio").read_bytes()


def program_headers(elf: bytes) -> Iterator[tuple[int, bytes, int, int]]:
    """Each one's type, bytes, physical address and size in memory."""
    table, size, count = struct.unpack_from("<32xQ14xHH", elf)
    for at in range(table, table + size * count, size):
        kind, offset, address, stored, whole = struct.unpack_from("<I4xQ8xQQQ", elf, at)
        yield kind, elf[offset:offset + stored], address, whole


def start_info(at: int, initramfs_at: int, initramfs_size: int) -> bytes:
    """With all that it points to."""
    module = struct.pack("<4Q", initramfs_at, initramfs_size, 0, 0)
    ram = [(0, LOW_MEMORY), (1 << 20, MEMORY - FIRMWARE_TABLES)]
    memory_map = b"".join(struct.pack("<QQI4x", start, end - start, E820_RAM) for start, end in ram)
    module_at = at + START_INFO.size
    map_at = module_at + len(module)
    head = START_INFO.pack(START_INFO_MAGIC, 1, 0, 1, module_at, map_at + len(memory_map), 0,
                           map_at, len(ram), 0)
    return head + module + memory_map + f"{emulator.KERNEL_OPTIONS} {KERNEL_OPTIONS}\0".encode()


def write_disk(folder: Path, job: str) -> None:
    """The boot sector, and then memory as the kernel is to find it."""
    kernel = boot_files.kernel_folder()
    common = boot_files.initramfs(kernel, boot_files.INTEL_MODULES, boot_files.HERE / "intel_init")
    initramfs = common.read_bytes() + own_initramfs(folder, job)
    headers = list(program_headers((kernel / "vmlinux").read_bytes()))
    entry = PVH_ENTRY_NOTE.search(b"".join(data for kind, data, *_ in headers if kind == PT_NOTE))
    if not entry:
        raise Failure("the lab's kernel has no PVH entry")
    segments = [header[1:] for header in headers if header[0] == PT_LOAD]
    load_at = min(address for _, address, _ in segments) - PAGE
    # The kernel keeps the rest of its last huge page.
    initramfs_at = (max(address + size for _, address, size in segments) | (2 << 20) - 1) + 1
    chunks = -(-(initramfs_at + len(initramfs) - load_at) // CHUNK)
    run("gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x7c00,--oformat=binary,--build-id=none",
        f"-DLOAD_AT={load_at}", f"-DCHUNKS={chunks}",
        f"-DENTRY={int.from_bytes(entry[1], 'little')}", "-o", folder / "disk",
        boot_files.HERE / "intel_boot.S")
    parts = [(data, address) for data, address, _ in segments] + [
        (start_info(load_at, initramfs_at, len(initramfs)), load_at), (initramfs, initramfs_at)]
    with open(folder / "disk", "r+b") as disk:
        for data, address in parts:
            disk.seek(SECTOR + address - load_at)
            disk.write(data)
        disk.truncate((chunks * CHUNK // CYLINDER + 2) * CYLINDER)


def watch_screen(terminal: int, log: IO[bytes]) -> None:
    """Debian's Bochs has its debugger on one terminal and names another as its screen. It stops if
    either fills up."""
    def drain(screen: int) -> None:
        with suppress(OSError):
            while os.read(screen, 1 << 16):
                pass

    with suppress(OSError, ValueError), open(terminal, "rb") as lines:
        for line in lines:
            log.write(line)
            log.flush()
            if found := re.search(rb'connected to screen "(/dev/pts/\d+)"', line):
                screen = os.open(found[1], os.O_RDWR | os.O_NOCTTY)
                tty.setraw(screen)
                threading.Thread(target=drain, args=[screen], daemon=True).start()


def start_bochs(folder: Path, ports: list[int], console: IO[bytes]) -> "subprocess.Popen[bytes]":
    serial = [f"mode=file, dev={disks.path_of(console)}",
              *(f"mode=socket-client, dev=127.0.0.1:{port}" for port in ports)]
    (folder / "settings").write_text(SETTINGS + "".join(
        f"com{number}: enabled=1, {mode}\n" for number, mode in enumerate(serial, start=1)))
    (folder / "commands").write_text("continue\nquit\n")
    ours, theirs = pty.openpty()
    bochs = subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", "bochs", "-q", "-f", "settings", "-rc", "commands"],
        cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True,
        env=os.environ | {"TERM": "vt100"})
    os.close(theirs)
    threading.Thread(target=watch_screen, args=[ours, console], daemon=True).start()
    return bochs


def run_command(command: list[str], environment: dict[str, str], seconds: float) -> int:
    if not shutil.which("bochs"):
        raise Failure("the Intel lab needs Bochs; run tools/setup --tests packages")
    environment = environment | {"PATH": f"{BUILD}:/bin"}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="carrel-intel-")))
        write_disk(folder, emulator.job_script(command, environment))
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        console = emulator.open_console()
        bochs = start_bochs(folder, [each.getsockname()[1] for each in listeners], console)
        stack.callback(bochs.kill)
        ports = []
        for listener in listeners:
            listener.settimeout(CONNECT_SECONDS)
            try:
                ports.append(listener.accept()[0])
            except TimeoutError:
                raise emulator.stopped_early(console) from None
            listener.close()
        status = emulator.supervise(bochs, Connection(ports[0], *ports), console, seconds)
    return status

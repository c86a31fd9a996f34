"""The arm64 lab. Its two CPUs are threads here, so vCPUs and devices really run at once."""

import os

from .. import cross
from . import boot_files, emulator

DEFAULT_CPU = "neoverse-n1"


def run_command(command: list[str], environment: dict[str, str], seconds: float) -> int:
    threads = "single" if emulator.counts_instructions() else "multi"
    machine = emulator.Machine(
        ["qemu-system-aarch64", "-accel", f"tcg,thread={threads}",
         "-M", "virt,virtualization=on,gic-version=3",
         "-smp", "2", "-cpu", os.environ.get("CARREL_LAB_CPU") or DEFAULT_CPU],
        *boot_files.kernel_and_initramfs(), "console=ttyAMA0", cross.system_root())
    return emulator.run_command(machine, command, environment, seconds)

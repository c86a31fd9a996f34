"""The default lab: an AMD host with one CPU."""

import os
import re
from pathlib import Path

from . import boot_files, emulator

# Adding XSAVE alone hangs the lab's kernel; the model "max" has it, and is slower.
DEFAULT_CPU = "qemu64,+svm,+npt,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand"
KERNEL_OPTIONS = "console=ttyS0 no_timer_check tsc=reliable"


def kernel_options() -> str:
    """The emulated TSC is the host's, whose BogoMIPS is twice its rate. Left to measure that on a
    busy host, the lab's kernel can be out by a factor of five."""
    if emulator.counts_instructions():
        return f"{KERNEL_OPTIONS} tsc_early_khz=1000000"
    found = re.search(r"(?s)\bconstant_tsc\b.*?bogomips\s*: ([1-9][\d.]*)",
                      Path("/proc/cpuinfo").read_text())
    khz = os.environ.get("CARREL_LAB_TSC_KHZ") or (found and f"{float(found[1]) * 500:.0f}")
    return KERNEL_OPTIONS + (f" tsc_early_khz={khz}" if khz else "")


def run_command(command: list[str], environment: dict[str, str], seconds: float) -> int:
    machine = emulator.Machine(
        ["qemu-system-x86_64", "-accel", "tcg", "-M", "q35,sata=off,smbus=off,smm=off",
         # With two emulated CPUs, a guest now and then triple-faults.
         "-smp", "1", "-cpu", os.environ.get("CARREL_LAB_CPU") or DEFAULT_CPU],
        *boot_files.kernel_and_initramfs(), kernel_options())
    return emulator.run_command(machine, command, environment, seconds)

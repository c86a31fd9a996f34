"""What tests change in the emulated host. They leave a real one alone."""

import os
from pathlib import Path


def fix_addresses():
    """The emulator translates a program anew at each address, which is most of a start's time."""
    if os.environ.get("CARREL_EMULATED") == "1":
        Path("/proc/sys/kernel/randomize_va_space").write_text("0")

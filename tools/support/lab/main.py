"""usage: tools/lab CMD...

Runs CMD where KVM works: on this host if it can, and else in an emulated one. CMD starts in the
checkout with carrel on its PATH. Its input, output, signals and exit status pass through.
The status is 124 if CMD timed out, and 125 if the lab itself failed.

  CARREL_LAB_TIMEOUT   seconds that CMD may take (3600; 0 for no limit)
  CARREL_LAB_HOST      the host to emulate: amd, intel or arm64. Any but the default always
                       emulates. The Intel one has only BusyBox, Carrel and the image "base".
  CARREL_LAB_KERNEL    the emulated host's Linux: 6.12, 6.1 or 5.10. Setting it always emulates.
                       On arm64, 6.12-16k has pages of 16 KiB.
  CARREL_LAB_EMULATE   1 to emulate even where KVM works
  CARREL_LAB_CLOCK     "instructions" to emulate a host on which each one takes a nanosecond
  CARREL_LAB_CPU       QEMU's CPU model; "max" has XSAVE and AVX, and is slower
  CARREL_LAB_TSC_KHZ   the rate to claim for its TSC, for a snapshot from another machine's lab
  CARREL_LAB_MEMORY    the emulated host's memory (8G)
  CARREL_LAB_CONSOLE   a file for the emulated host's kernel messages
  CARREL_LAB_KEEP      0 to leave the lasting $CARREL_KEEP to another lab, and get an empty one
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import NoReturn

from .. import cache, kernels
from ..common import ARCH, ASSETS, BUILD, CHECKOUT, NATIVE_ARCH, Failure
from . import amd, arm64, emulator, intel

PROGRAM_FOLDERS = f"{BUILD}:{BUILD}/conda/bin"
EMULATED_TIME_SCALE = "10"
# Each emulated host: its architecture, and what runs a command there, given its environment and
# its time limit. The default is the first that has the architecture which Carrel is built for.
HOSTS: dict[str, tuple[str, Callable[[list[str], dict[str, str], float], int]]] = {
    "amd": ("amd64", amd.run_command),
    "intel": ("amd64", intel.run_command),
    "arm64": ("arm64", arm64.run_command),
}


def default_host() -> str:
    return next((name for name, (arch, _) in HOSTS.items() if arch == ARCH), "")


def chosen_host() -> str:
    name = os.environ.get("CARREL_LAB_HOST") or default_host()
    if name not in HOSTS:
        raise Failure(f"CARREL_LAB_HOST must be one of {', '.join(HOSTS)}, not {name!r}")
    return name


def kvm_works() -> bool:
    """Opening /dev/kvm proves nothing: some hosts have one that cannot boot Linux."""
    must_emulate = (os.environ.get("CARREL_LAB_EMULATE") == "1" or emulator.counts_instructions()
                    or os.environ.get("CARREL_LAB_KERNEL"))
    if must_emulate or ARCH != NATIVE_ARCH or chosen_host() != default_host():
        return False
    if not os.access(BUILD / "carrel", os.X_OK):
        return False
    return subprocess.run([BUILD / "carrel", "doctor", "--kvm"], stdin=subprocess.DEVNULL,
                          capture_output=True).returncode == 0


def set_up_once() -> None:
    image = "browser" if ARCH == NATIVE_ARCH else "base"
    if not all(path.exists() for path in (kernels.default(), ASSETS / f"images/{image}.erofs")):
        if subprocess.run([CHECKOUT / "tools/setup", "--quick"], stdin=subprocess.DEVNULL,
                          stdout=sys.stderr).returncode != 0:
            raise Failure("tools/setup failed")


def time_limit() -> int:
    text = os.environ.get("CARREL_LAB_TIMEOUT") or "3600"
    if not text.isdecimal() or len(text) > 9:
        raise Failure(f"CARREL_LAB_TIMEOUT must be a whole number of seconds, not {text!r}")
    return int(text)


def run_on_host(command: list[str], seconds: int) -> NoReturn:
    keep = cache.directory() / "keep"
    keep.mkdir(exist_ok=True)
    os.environ.update(PATH=f"{PROGRAM_FOLDERS}:{os.environ['PATH']}", CARREL_KEEP=str(keep),
                      PWD=str(CHECKOUT))
    os.environ.setdefault("CARREL_TIME_SCALE", "1")
    os.chdir(CHECKOUT)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    os.execvp("timeout", ["timeout", "--foreground", f"--kill-after={emulator.GRACE_SECONDS}",
                          str(seconds), *command])


def emulated_environment() -> dict[str, str]:
    """The caller's environment, less what points at places that the lab does not have."""
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith("XDG_") and not name.lower().endswith("_proxy")}
    return {"CARREL_TIME_SCALE": EMULATED_TIME_SCALE} | inherited | {
        "PATH": f"{PROGRAM_FOLDERS}:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin",
        "HOME": "/root",
        "PWD": str(CHECKOUT),
        "TMPDIR": "/tmp",
        "CARREL_CACHE": str(cache.directory()),
        "CARREL_EMULATED": "1",
        "CARREL_HOME": "/var/carrel",
        "CARREL_KEEP": "/keep",
        # NumPy's would take QEMU's processor for an Opteron, and use 3DNow.
        "OPENBLAS_CORETYPE": "Nehalem",
    }


def main() -> int:
    command = sys.argv[1:]
    if command[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return 0
    if command[:1] == ["--"]:
        del command[0]
    if not command:
        raise Failure("no command given; usage: tools/lab CMD...")
    if os.environ.get("CARREL_EMULATED") == "1":  # Already in the lab.
        os.execvp(command[0], command)
    arch, run_emulated = HOSTS[chosen_host()]
    if arch != ARCH:  # The paths of the build and of its assets follow from it.
        os.execve(sys.argv[0], sys.argv, os.environ | {"CARREL_ARCH": arch})
    set_up_once()
    if kvm_works():
        run_on_host(command, time_limit())
    return run_emulated(command, emulated_environment(), time_limit())

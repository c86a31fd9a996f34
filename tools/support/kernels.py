"""usage: tools/kernel build                              compile the tuned kernel
       tools/kernel fetch                              download Debian's kernel
       tools/kernel unpack KERNEL OUTPUT [MODULES]     make another kernel quick to boot

`carrel kernel` runs this. It needs neither root nor a checkout.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

from . import cache, debian, kernel_files
from .common import ARCH, ASSETS, CHECKOUT, CROSS_PREFIX, Failure, say
from .progress import Progress, progress

TUNED = ASSETS / "vmlinux"
STOCK = ASSETS / "stock/vmlinux"
RECIPE = CHECKOUT / "guest-kernel-config"
OPTIONS = [RECIPE / "options", RECIPE / f"options.{ARCH}"]
SOURCE_PACKAGE = "linux-source-6.12"
# The cloud flavour has few drivers but those of virtual machines. Debian 13 has the second name.
STOCK_PACKAGES = [f"linux-image-6.12-cloud-{ARCH}", f"linux-image-cloud-{ARCH}"]
COMPILED_FILES = 920  # About; it only scales the progress bar.


def default() -> Path:
    """The kernel that sessions boot."""
    return STOCK if STOCK.exists() and not TUNED.exists() else TUNED


def drivers() -> list[str]:
    return [line.split()[0] for line in cache.significant_lines(RECIPE / "drivers")]


def run_recipe(tarball: Path, output: Path, shown: Progress) -> None:
    last_lines: deque[str] = deque(maxlen=30)
    with subprocess.Popen([RECIPE / "build", tarball, output, ARCH], stdin=subprocess.DEVNULL,
                          env=os.environ | {"CROSS_COMPILE": CROSS_PREFIX},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace") as recipe:
        for line in recipe.stdout or []:
            last_lines.append(line)
            if re.match(r" +CC ", line):
                shown.add()
    if recipe.returncode != 0:
        raise Failure(f"the kernel did not build:\n{''.join(last_lines).rstrip()}")


def make_tuned(output: Path) -> None:
    lines = cache.significant_lines(Path(__file__).with_name("kernel-packages"))
    if missing := debian.not_installed(" ".join(lines).split()):
        raise Failure("building the kernel needs more packages; as root: apt-get install "
                      + " ".join(missing))
    source = output.parent / "source"
    with progress("building the guest kernel (about 12 minutes on two cores)",
                  COMPILED_FILES) as shown:
        debian.unpack(SOURCE_PACKAGE, source)
        run_recipe(source / f"usr/src/{SOURCE_PACKAGE}.tar.xz", output, shown)


def tuned_name() -> str:
    options = sorted(line for path in OPTIONS for line in cache.significant_lines(path))
    return "vmlinux-" + cache.digest(*debian.versions([SOURCE_PACKAGE]),
                                     *cache.significant_lines(RECIPE / "build"), *options)


def install_tuned() -> None:
    cache.place(cache.entry(tuned_name(), make_tuned), TUNED)


def install_stock() -> None:
    def make(output: Path) -> None:
        with progress(f"fetching {package}"):
            debian.unpack(package, output.parent / "package")
            output.mkdir()
            kernel_files.unpack_package(output.parent / "package", drivers(), output / STOCK.name,
                                        output / f"{STOCK.name}.modules")

    package = debian.unsigned_kernel(*STOCK_PACKAGES)
    key = cache.digest(package, *drivers(), kernel_files.RECIPE)
    cache.place(cache.entry(f"stock-kernel-{key}", make), STOCK.parent)


def install_without_compiling() -> None:
    if (cache.directory() / tuned_name()).exists():
        install_tuned()
    elif not TUNED.exists():
        install_stock()


def unpack(source: Path, output: Path, modules: Path | None) -> None:
    kernel = kernel_files.read_kernel(source)
    output_modules = Path(f"{output}.modules")
    modules = modules or kernel.find_modules()
    if modules and not modules.is_dir():
        raise Failure(f"{modules} is not a folder of modules")
    if not output.parent.is_dir():
        raise Failure(f"there is no folder {output.parent}")
    for path in (output, output_modules):
        if os.path.lexists(path):
            raise Failure(f"{path} exists already")
    with tempfile.TemporaryDirectory(prefix=".unpack-", dir=output.parent) as scratch:
        kernel.write_vmlinux(Path(scratch, "vmlinux"))
        if modules:
            kernel_files.unpack_modules(modules, drivers(), Path(scratch, "modules"))
            shutil.move(Path(scratch, "modules"), output_modules)
        else:
            say(f"found no modules for {kernel.release()}, so its drivers must be built in")
        shutil.move(Path(scratch, "vmlinux"), output)


def main() -> int:
    match sys.argv[1:]:
        case ["build"]:
            install_tuned()
            print(TUNED)
        case ["fetch"]:
            install_stock()
            if default() != STOCK:
                say("sessions keep to the tuned kernel, unless --kernel names this one")
            print(STOCK)
        case ["unpack", source, output, *modules] if len(modules) < 2:
            unpack(Path(source), Path(output), Path(*modules) if modules else None)
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case _:
            say("unknown arguments; see tools/kernel --help")
            return 2
    return 0

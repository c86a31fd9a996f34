"""Building for arm64 on another machine, with no change to that machine's own packages.

Debian's arm64 packages are unpacked into one folder. It is the compiler's sysroot, and the system
of the arm64 lab. The build runs a few of its own programs, under qemu-user.
"""

import functools
import os
import shutil
from pathlib import Path

from images import recipes
from images.programs import run_to_end

from . import cache
from .common import ARCH, CROSS_PREFIX, NATIVE_ARCH, run, run_script
from .progress import progress

PACKAGES = Path(__file__).with_name("cross-root-packages")
TRIPLET = "aarch64-linux-gnu"


def make_links_relative(root: Path, folder: str) -> None:
    """The linker would follow an absolute one out of the root."""
    for link in (root / folder).iterdir():
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


@functools.cache
def system_root() -> Path:
    """Where the programs and libraries of the architecture that Carrel is built for are."""
    def make(output: Path) -> None:
        with progress(f"unpacking Debian for {ARCH}"):
            run_to_end(recipes.RECIPES / "build", "base", f"{output}/", *packages)
            make_links_relative(output, f"usr/lib/{TRIPLET}")
            # The lab cannot write there, and would compile pytest at every start.
            run("/usr/bin/python3", "-m", "compileall", "-qq", "-s", output, "-p", "/",
                output / "usr/lib/python3/dist-packages/_pytest")

    if ARCH == NATIVE_ARCH:
        return Path("/")
    packages = " ".join(cache.significant_lines(PACKAGES)).split()
    return cache.entry(f"root-{ARCH}-{recipes.key_of(packages)}", make)


def compiler() -> list[str]:
    if ARCH == NATIVE_ARCH:
        return ["gcc"]
    # Debian's cross compiler may have a C library of its own, which gets no security updates.
    root = system_root()
    own_headers = run(f"{CROSS_PREFIX}gcc", "-print-file-name=include").strip()
    return [f"{CROSS_PREFIX}gcc", f"--sysroot={root}", f"-B{root}/usr/lib/{TRIPLET}",
            f"-L{root}/usr/lib/{TRIPLET}", "-nostdinc", f"-isystem{own_headers}",
            f"-isystem{root}/usr/include/{TRIPLET}", f"-isystem{root}/usr/include"]


def meson_options() -> list[str]:
    """For `meson setup`. Python writes strings and lists as Meson does."""
    def make(output: Path) -> None:
        output.write_text(text)

    if ARCH == NATIVE_ARCH:
        return []
    root = system_root()
    emulator = ["qemu-aarch64", "-L", str(root)]
    sections: dict[str, dict[str, str | list[str]]] = {
        "host_machine": {"system": "linux", "cpu_family": "aarch64", "cpu": "aarch64",
                         "endian": "little"},
        "binaries": {"c": ["ccache"] * bool(shutil.which("ccache")) + compiler(),
                     "ar": f"{CROSS_PREFIX}ar", "strip": f"{CROSS_PREFIX}strip",
                     "pkgconfig": "pkg-config", "exe_wrapper": emulator},
        "properties": {"sys_root": str(root), "emulator": emulator,
                       "pkg_config_libdir": [f"{root}/usr/lib/{TRIPLET}/pkgconfig",
                                             f"{root}/usr/share/pkgconfig"]},
    }
    text = "".join(f"[{name}]\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items())
                   for name, keys in sections.items())
    return [f"--cross-file={cache.entry(f'cross-{cache.digest(text)}.ini', make)}"]


def main() -> int:
    """For tools/package/deb."""
    print(system_root(), *meson_options(), sep="\n")
    return 0


if __name__ == "__main__":
    run_script(main)

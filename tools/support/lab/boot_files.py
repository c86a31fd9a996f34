"""The lab's own kernel and initramfs, made from Debian's generic kernel and kept in the cache."""

import os
import shutil
from pathlib import Path

from .. import cache, cross, debian, kernel_files
from ..common import ARCH, Failure, run
from ..progress import progress

HERE = Path(__file__).parent
# For each $CARREL_LAB_KERNEL, its metapackage, and its release of Debian if that is an older one.
KERNELS = {"6.12": (f"linux-image-6.12-{ARCH}", None), "6.1": (f"linux-image-{ARCH}", None),
           "5.10": (f"linux-image-{ARCH}", "bullseye")}
if ARCH == "arm64":
    KERNELS["6.12-16k"] = ("linux-image-6.12-arm64-16k", None)
DEFAULT_KERNEL = "6.12"
# ext4 asks for crc32c only when it mounts. The last three are for tests that need a small disk or
# a network of their own.
MODULES = ["kvm-amd", "virtio_pci", "virtio_console", "9pnet_virtio", "9p", "virtio_blk",
           "crc32c_generic", "crc32c_intel", "ext4", "loop", "veth", "tun"]
INTEL_MODULES = ["kvm-intel"]
# The older kernels also serve the tests of containers and of NFS.
FILE_SYSTEMS = ["overlay", "nfsd", "nfsv4"]


def chosen_kernel() -> str:
    version = os.environ.get("CARREL_LAB_KERNEL") or DEFAULT_KERNEL
    if version not in KERNELS:
        raise Failure(f"CARREL_LAB_KERNEL must be one of {', '.join(KERNELS)}, not {version!r}")
    return version


def kernel_folder() -> Path:
    """It has vmlinux, and modules/ with all that any lab loads. An emulator enters the ELF file
    directly, which spares its CPU the decompression."""
    def make(output: Path) -> None:
        package = output.parent / "package"
        with progress("fetching the lab's kernel"):
            debian.unpack(debian.unsigned_kernel(metapackage, release=release), package, release)
            output.mkdir()
            kernel_files.unpack_package(package, names, output / "vmlinux", output / "modules")

    metapackage, release = KERNELS[chosen_kernel()]
    names = MODULES + INTEL_MODULES + FILE_SYSTEMS
    key = cache.digest(metapackage, release or "", *names, kernel_files.RECIPE)
    return cache.entry(f"lab-kernel-{key}", make)


def write_cpio(root: Path, output: Path) -> None:
    """What a link under `root` points to is stored in its place."""
    names = run("find", "-L", ".", "-mindepth", "1", cwd=root)
    run("cpio", "--create", "--format=newc", "--owner=0:0", "--dereference", "-O", output, cwd=root,
        stdin=names)


def initramfs(kernel: Path, modules: list[str], init: Path) -> Path:
    """With BusyBox, the relay, and the modules under names that sort in the order to load them."""
    def make(output: Path) -> None:
        root = output.parent / "root"
        (root / "modules").mkdir(parents=True)
        for number, module in enumerate(kernel_files.unpack_modules(kernel / "modules", modules,
                                                                    output.parent / "modules")):
            module.rename(root / f"modules/{number:02}-{module.name}")
        shutil.copy(cross.system_root() / "bin/busybox", root)
        shutil.copy(init, root / "init")
        run(*cross.compiler(), "-O2", "-static", "-s", "-D_GNU_SOURCE", "-o", root / "relay",
            HERE / "relay.c")
        write_cpio(root, output)

    key = cache.digest(kernel.name, *modules, init.read_bytes(), (HERE / "relay.c").read_bytes())
    return cache.entry(f"lab-{key}.cpio", make)


def kernel_and_initramfs() -> tuple[Path, Path]:
    """For QEMU."""
    kernel = kernel_folder()
    modules = MODULES + (FILE_SYSTEMS if chosen_kernel() != DEFAULT_KERNEL else [])
    return kernel / "vmlinux", initramfs(kernel, modules, HERE / "init")

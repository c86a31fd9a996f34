"""The lab's own kernel and initramfs, made from Debian's generic kernel and kept in the cache."""

import shutil
from pathlib import Path

from .. import cache, cross, debian, kernel_files
from ..common import ARCH, run
from ..progress import progress

HERE = Path(__file__).parent
KERNEL_PACKAGE = f"linux-image-6.12-{ARCH}"
# ext4 asks for crc32c only when it mounts. The last three are for tests that need a small disk or
# a network of their own.
MODULES = ["kvm-amd", "virtio_pci", "virtio_console", "9pnet_virtio", "9p", "virtio_blk",
           "crc32c_generic", "crc32c_intel", "ext4", "loop", "veth", "tun"]


def make_kernel(output: Path) -> None:
    """QEMU enters the ELF file directly, which spares the emulated CPU its decompression."""
    package = output.parent / "package"
    with progress("fetching the lab's kernel"):
        debian.unpack(debian.unsigned_kernel(KERNEL_PACKAGE), package)
        output.mkdir()
        modules = kernel_files.unpack_package(package, MODULES, output / "vmlinux",
                                              output.parent / "modules")
    (output / "modules").mkdir()
    for number, module in enumerate(modules):
        module.rename(output / f"modules/{number:02}-{module.name}")


def make_initramfs(kernel: Path, output: Path) -> None:
    root = output.parent / "root"
    shutil.copytree(kernel / "modules", root / "modules")
    shutil.copy(cross.system_root() / "bin/busybox", root)
    shutil.copy(HERE / "init", root)
    run(*cross.compiler(), "-O2", "-static", "-s", "-D_GNU_SOURCE", "-o", root / "relay",
        HERE / "relay.c")
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    run("cpio", "--create", "--format=newc", "--owner=0:0", "-O", output, cwd=root, stdin=names)


def kernel_and_initramfs() -> tuple[Path, Path]:
    key = cache.digest(ARCH, Path(__file__).read_bytes(), kernel_files.RECIPE)
    kernel = cache.entry(f"lab-kernel-{key}", make_kernel)
    key = cache.digest(kernel.name, (HERE / "init").read_bytes(), (HERE / "relay.c").read_bytes())
    initramfs = cache.entry(f"lab-{key}.cpio", lambda output: make_initramfs(kernel, output))
    return kernel / "vmlinux", initramfs

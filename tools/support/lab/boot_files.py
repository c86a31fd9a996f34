"""The lab's own kernel and initramfs, made from Debian's generic kernel and kept in the cache."""

import shutil
import struct
import subprocess
from pathlib import Path

from .. import cache, debian
from ..common import Failure, run, say

HERE = Path(__file__).parent
KERNEL_PACKAGE = "linux-image-6.12-amd64"
# ext4 asks for crc32c only when it mounts. The last three are for tests that need a small disk or
# a network of their own.
MODULES = ["kvm-amd", "9pnet_virtio", "9p", "virtio_blk", "crc32c_generic", "ext4",
           "loop", "veth", "tun"]


def extract_vmlinux(bzimage: Path, output: Path) -> None:
    """QEMU enters the ELF file directly, which spares the emulated CPU its decompression.
    The offsets are those of the x86 boot protocol's setup header."""
    image = bzimage.read_bytes()
    setup_sectors = image[0x1F1]
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (setup_sectors + 1) * 512 + offset
    payload = image[start:start + length - 4]  # The last four bytes are the unpacked size.
    unpacker = "xz" if payload.startswith(b"\xfd7zXZ") else "zstd"
    with open(output, "wb") as file:
        if subprocess.run([unpacker, "-dc"], input=payload, stdout=file).returncode != 0:
            raise Failure(f"cannot decompress {bzimage.name}")


def extract_modules(package: Path, output: Path) -> None:
    """Numbers the modules in the order in which they must be loaded."""
    (tree,) = package.glob("**/lib/modules/*")
    base = tree.parents[2]
    run("depmod", "--basedir", base, tree.name)
    plan = run("modprobe", "--config", "/dev/null", "--dirname", base, "--set-version", tree.name,
               "--show-depends", "--all", *MODULES)
    paths = [line.removeprefix("insmod ").strip() for line in plan.splitlines()
             if line.startswith("insmod ")]
    output.mkdir()
    for number, path in enumerate(dict.fromkeys(paths)):
        if path.endswith(".xz"):
            run("xz", "--decompress", path)
        module = Path(path.removesuffix(".xz"))
        # Checking a module's type information and signature is most of the time to load it.
        run("objcopy", "--remove-section=.BTF", module, output / f"{number:02}-{module.name}")


def make_kernel(output: Path) -> None:
    say("fetching the lab's kernel")
    package = output.parent / "package"
    debian.unpack(debian.dependency_of(KERNEL_PACKAGE) + "-unsigned", package)
    output.mkdir()
    (bzimage,) = package.glob("boot/vmlinuz-*")
    extract_vmlinux(bzimage, output / "vmlinux")
    extract_modules(package, output / "modules")


def make_initramfs(kernel: Path, output: Path) -> None:
    root = output.parent / "root"
    shutil.copytree(kernel / "modules", root / "modules")
    shutil.copy("/bin/busybox", root)
    shutil.copy(HERE / "init", root)
    run("gcc", "-O2", "-static", "-s", "-D_GNU_SOURCE", "-o", root / "relay", HERE / "relay.c")
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    run("cpio", "--create", "--format=newc", "--owner=0:0", "-O", output, cwd=root, stdin=names)


def kernel_and_initramfs() -> tuple[Path, Path]:
    kernel = cache.entry(f"lab-kernel-{cache.digest(Path(__file__).read_bytes())}", make_kernel)
    key = cache.digest(kernel.name, (HERE / "init").read_bytes(), (HERE / "relay.c").read_bytes())
    initramfs = cache.entry(f"lab-{key}.cpio", lambda output: make_initramfs(kernel, output))
    return kernel / "vmlinux", initramfs

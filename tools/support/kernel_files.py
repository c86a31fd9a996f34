"""A kernel as a distribution ships it, unpacked once here so that no boot has to do it."""

import re
import shutil
import struct
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from .common import ARCH, CROSS_PREFIX, Failure, run

# By the bytes that a stream starts with: the program that unpacks it, and that program's package.
UNPACKERS = {
    b"\x28\xb5\x2f\xfd": ("zstd", "zstd"),
    b"\xfd7zXZ": ("xz", "xz-utils"),
    b"\x5d\x00\x00": ("lzma", "xz-utils"),
    b"\x1f\x8b": ("gzip", "gzip"),
    b"\x02\x21\x4c\x18": ("lz4", "lz4"),
    b"BZh": ("bzip2", "bzip2"),
    b"\x89LZO": ("lzop", "lzop"),
}
ELF_MAGIC = b"\x7fELF"
SECTOR = 512
# Part of the cache key of what is unpacked here. Change it when the results would differ.
RECIPE = "1"


def unpacked(packed: bytes, source: Path) -> bytes:
    """The ELF file that `packed` is, or the file that it holds."""
    if packed.startswith(ELF_MAGIC):
        return packed
    known = [unpacker for magic, unpacker in UNPACKERS.items() if packed.startswith(magic)]
    if not known:
        raise Failure(f"{source} is damaged, or compressed in an unknown way")
    program, package = known[0]
    if not shutil.which(program):
        raise Failure(f"unpacking {source} needs {program}; as root: apt-get install {package}")
    done = subprocess.run([program, "-dc"], input=packed, capture_output=True)
    if done.returncode != 0:
        raise Failure(f"{source} is damaged: {program} cannot unpack it")
    return done.stdout


class Kernel(ABC):
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise Failure(f"there is no {path}")
        self.path = path
        self.image = path.read_bytes() if path.is_file() else b""

    @abstractmethod
    def release(self) -> str:
        """What `uname -r` would say."""

    @abstractmethod
    def write_vmlinux(self, output: Path) -> None:
        """Writes the file that boots with no unpacking."""

    def find_modules(self) -> Path | None:
        """Where host/state/kernel.c looks."""
        real, release = self.path.resolve(), self.release()
        places = [f"{self.path}.modules", f"{real}.modules",
                  *(f"{real.parent}/{folder}/modules/{release}"
                    for folder in ("../..", "../lib", "../usr/lib")), f"/lib/modules/{release}"]
        return next((Path(place) for place in places if Path(place).exists()), None)


class BzImage(Kernel):
    """The offsets are those of the x86 boot protocol's setup header."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if self.image[0x202:0x206] != b"HdrS" or len(self.image) < 2 * SECTOR:
            raise Failure(f"{path} is not a bzImage")

    def release(self) -> str:
        start = SECTOR + struct.unpack_from("<H", self.image, 0x20E)[0]
        word = re.match(rb"\w[\w.+~-]*", self.image[start:start + 64])
        return word[0].decode() if word else "unknown"

    def write_vmlinux(self, output: Path) -> None:
        offset, length = struct.unpack_from("<II", self.image, 0x248)
        start = (self.image[0x1F1] + 1) * SECTOR + offset
        payload = self.image[start:start + length]
        if len(payload) < length:
            raise Failure(f"{self.path} is cut off after {len(self.image)} bytes")
        # The last four bytes are the unpacked size, which is part of the stream in gzip alone.
        stream = payload if payload.startswith(b"\x1f\x8b") else payload[:-4]
        output.write_bytes(unpacked(stream, self.path))


class Arm64Image(Kernel):
    """Plain, compressed, or inside the EFI program that unpacks it (CONFIG_EFI_ZBOOT)."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if self.image[4:8] == b"zimg" and len(self.image) >= 16:
            offset, length = struct.unpack_from("<II", self.image, 8)
            self.image = self.image[offset:offset + length]
        if self.image.startswith(tuple(UNPACKERS)):
            self.image = unpacked(self.image, path)
        if self.image[56:60] != b"ARM\x64":
            raise Failure(f"{path} is not an arm64 Image")

    def release(self) -> str:
        word = re.search(rb"Linux version (\d[\w.+~-]*)", self.image)
        return word[1].decode() if word else "unknown"

    def write_vmlinux(self, output: Path) -> None:
        output.write_bytes(self.image)


def read_kernel(path: Path) -> Kernel:
    return Arm64Image(path) if ARCH == "arm64" else BzImage(path)


def module_name(text: str) -> str:
    return text.partition(".ko")[0].replace("-", "_")


def unpack_modules(tree: Path, names: list[str], output: Path) -> list[Path]:
    """Fills a new folder with those of `names` that are in `tree`, those that they depend on, and
    a modules.dep. Returns the modules in an order in which they can be loaded."""
    sources = {module_name(path.name): path for path in sorted(tree.rglob("*.ko*"))
               if re.search(r"\.ko(\.\w+)?$", path.name)}
    beneath: dict[str, list[str]] = {}  # All that each depends on, the deepest first.

    def unpack(name: str, users: list[str]) -> list[str]:
        if name in users or name not in sources:
            raise Failure(f"{users[-1]} depends on the module {name}, which {tree} cannot give it")
        if name not in beneath:
            module = output / f"{name}.ko"
            module.write_bytes(unpacked(sources[name].read_bytes(), sources[name]))
            direct = run("modinfo", "--field", "depends", module).replace(",", " ").split()
            beneath[name] = list(dict.fromkeys(
                each for other in direct for each in unpack(module_name(other), [*users, name])))
        return [*beneath[name], name]

    output.mkdir()
    for name in map(module_name, names):
        if name in sources:
            unpack(name, [])
    (output / "modules.dep").write_text("".join(
        f"{name}.ko:{''.join(f' {other}.ko' for other in reversed(others))}\n"
        for name, others in beneath.items()))
    return [output / f"{name}.ko" for name in beneath]


def unpack_package(package: Path, names: list[str], vmlinux: Path, modules: Path) -> list[Path]:
    """From the files of one of Debian's kernel packages. Returns as unpack_modules() does."""
    (kernel,) = package.glob("boot/vmlinuz-*")
    (tree,) = package.glob("**/lib/modules/*")
    read_kernel(kernel).write_vmlinux(vmlinux)
    files = unpack_modules(tree, names, modules)
    for module in files:
        # Checking its type information and its signature is most of the time to load a module.
        # This drops both.
        run(f"{CROSS_PREFIX}objcopy", "--remove-section=.BTF", module)
    return files

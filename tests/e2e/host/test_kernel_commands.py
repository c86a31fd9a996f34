"""`carrel kernel`, and where `run --kernel` looks for modules."""

import gzip
import os
import pwd
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CHECKOUT
from harness.standin import StandIn

VMLINUX = b"\x7fELF" + b"a kernel" * 100
RELEASE = "9.9.9-carrel-test"
SOURCE = "linux-source-6.12"
# As much of Linux's Makefile as guest-kernel-config/build uses.
MAKEFILE = """
tinyconfig olddefconfig:
\t@touch .config
vmlinux:
\t@echo '  CC      main.o'
\t@echo 'int main(void) { return $(RESULT); }' | gcc -x c -o $@ -
"""


def bzimage(packer=("gzip",)):
    payload = subprocess.run(packer, input=VMLINUX, capture_output=True, check=True).stdout
    if packer[0] != "gzip":
        payload += struct.pack("<I", len(VMLINUX))
    setup = bytearray(1024)
    setup[0x1F1] = 1
    setup[0x202:0x206] = b"HdrS"
    struct.pack_into("<H", setup, 0x20E, 0x100)
    struct.pack_into("<II", setup, 0x248, 16, len(payload))
    setup[0x300:0x300 + len(RELEASE) + 3] = f"{RELEASE} #1".encode()
    return bytes(setup) + bytes(16) + payload


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("packer", [["gzip"], ["xz"], ["lzma"], ["zstd"], ["lz4", "-l"]])
def test_unpack_reads_each_kind_of_compression(carrel, tmp_path, packer):
    done = carrel("kernel", "unpack", write(tmp_path / "in", bzimage(packer)), tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == VMLINUX
    assert f"no modules for {RELEASE}" in done.error


def test_unpack_keeps_the_modules_that_a_guest_needs(carrel, tmp_path):
    (source,) = (BUILD / "sample-kernel/boot").glob("vmlinuz-*")
    carrel("kernel", "unpack", source, tmp_path / "out")
    index = dict(line.split(":") for line in (tmp_path / "out.modules/modules.dep").open())
    assert index["virtio_net.ko"].split()[-1] in ("failover.ko", "virtio.ko", "virtio_ring.ko")
    assert {"net_failover.ko", "failover.ko"} <= set(index["virtio_net.ko"].split())
    assert set(os.listdir(tmp_path / "out.modules")) == {*index, "modules.dep"}
    assert len(index) < 30


@pytest.mark.parametrize("content, cause", [
    (b"", "not a bzImage"), (VMLINUX, "not a bzImage"), (bzimage()[:-1], "cut off"),
    (bzimage()[:-8] + bytes(8), "damaged"), (bzimage(["cat"]).replace(b"ELF", b"FLE"), "unknown")],
    ids=["empty", "vmlinux", "cut", "checksum", "format"])
def test_unpack_names_what_is_wrong_and_leaves_nothing(carrel, tmp_path, content, cause):
    source = write(tmp_path / "in", content)
    assert cause in carrel("kernel", "unpack", source, tmp_path / "out", status=1).error
    assert os.listdir(tmp_path) == ["in"]


IMAGE = bytes(56) + b"ARM\x64" + f"....Linux version {RELEASE} (carrel)".encode()
ZBOOT = b"MZ\0\0zimg" + struct.pack("<II", 16, len(gzip.compress(IMAGE))) + gzip.compress(IMAGE)


@pytest.mark.parametrize("content", [IMAGE, gzip.compress(IMAGE), ZBOOT + b"signature"],
                         ids=["plain", "gzip", "zboot"])
def test_unpack_reads_each_form_of_an_arm64_image(carrel, tmp_path, content):
    arm64 = {"CARREL_ARCH": "arm64"}
    done = carrel("kernel", "unpack", write(tmp_path / "in", content), tmp_path / "out", env=arm64)
    assert (tmp_path / "out").read_bytes() == IMAGE
    assert f"no modules for {RELEASE}" in done.error
    cut = write(tmp_path / "cut", content[:30])
    error = carrel("kernel", "unpack", cut, tmp_path / "none", env=arm64, status=1).error
    assert "not an arm64 Image" in error or "damaged" in error


def test_unpack_overwrites_nothing(carrel, tmp_path):
    source = write(tmp_path / "in", bzimage())
    assert "exists already" in carrel("kernel", "unpack", source, source, status=1).error
    assert source.read_bytes() == bzimage()


@pytest.mark.parametrize("kernel, modules", [
    ("kernel", "kernel.modules"), ("boot/vmlinuz", f"lib/modules/{RELEASE}"),
    ("boot/vmlinuz", f"usr/lib/modules/{RELEASE}"),
    (f"modules/{RELEASE}/vmlinuz", f"modules/{RELEASE}")])
def test_run_and_unpack_find_the_same_modules(tmp_path, kernel, modules):
    write(tmp_path / kernel, bzimage())
    write(tmp_path / modules / "erofs.ko.xz", b"no module")
    (tmp_path / "link").symlink_to(kernel)
    with StandIn() as carrel:
        line = carrel("run", "--kernel", tmp_path / "link", "--", "true", status=125).error
        assert "no modules.dep" in line
        assert Path(line.split("'")[2]).resolve() == tmp_path / modules
        line = carrel("kernel", "unpack", tmp_path / "link", tmp_path / "out", status=1).error
        assert "erofs.ko.xz is damaged" in line


class Newcomer:
    """A user other than root, with no package lists, whose apt has one archive on the disk."""

    def __init__(self, carrel):
        self.folder = carrel.folder
        self.user = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else None
        self.folder.chmod(0o777)
        copy = self.folder / "copy"
        for name in ("tools/support", "guest-kernel-config"):
            shutil.copytree(CHECKOUT / name, copy / name)
        shutil.copy(CHECKOUT / "tools/kernel", copy / "tools")
        self.program = shutil.copy(BUILD / "carrel", copy)
        (copy / "carrel-checkout").write_text(f"{copy}\n")
        write(self.folder / "sources", f"deb [trusted=yes] copy:{self.folder}/archive ./".encode())
        write(self.folder / "apt.conf", f"""
            Dir::Etc::SourceList "{self.folder}/sources"; Dir::Etc::SourceParts "/nonexistent";
            Dir::Etc::Parts "/nonexistent"; Dir::State::lists "{self.folder}/no-lists";
            """.encode())
        self.assets = self.folder / "assets"

    def publish(self, version, result):
        tree, archive = self.folder / f"tree-{version}", self.folder / "archive"
        control = (f"Package: {SOURCE}\nVersion: {version}\nArchitecture: all\n"
                   "Maintainer: none\nDescription: none\n")
        write(tree / "DEBIAN/control", control.encode())
        write(tree / "usr/src/linux/Makefile", f"RESULT = {result}\n{MAKEFILE}".encode())
        archive.mkdir(exist_ok=True)
        subprocess.run(f"""
            tar -C {tree}/usr/src -cJf {tree}/usr/src/{SOURCE}.tar.xz linux
            dpkg-deb --build {tree} source.deb
            {{ cat {tree}/DEBIAN/control; echo Filename: ./source.deb
              echo Size: $(wc -c <source.deb); echo SHA256: $(sha256sum <source.deb | tr -d -)
            }} >Packages
            printf 'Origin: Debian\nDate: %s\nSHA256:\n %s %s Packages\n' "$(date -uR)" \
                $(sha256sum <Packages | tr -d -) $(wc -c <Packages) >Release
            """, shell=True, check=True, cwd=archive, stdout=subprocess.DEVNULL)

    def __call__(self, *words):
        environment = {"PATH": "/usr/bin", "HOME": str(self.folder / "user"),
                       "CARREL_ASSETS": str(self.assets),
                       "APT_CONFIG": str(self.folder / "apt.conf")}
        return subprocess.run([self.program, *words], env=environment, user=self.user, cwd="/",
                              capture_output=True, text=True, timeout=120)


def test_build_makes_the_default_kernel_without_root(carrel):
    user = Newcomer(carrel)
    user.publish("1", result=7)
    write(user.assets / "stock/vmlinux", VMLINUX)
    user.assets.chmod(0o777)
    assert f"{user.assets}/stock/vmlinux" in user("doctor").stdout

    done = user("kernel", "build")
    assert (done.returncode, done.stdout) == (0, f"{user.assets}/vmlinux\n"), done.stderr
    assert "building the guest kernel" in done.stderr
    assert user("kernel", "build").stderr == ""
    shutil.rmtree(user.folder / "user/.cache")
    assert f"{user.assets}/vmlinux" in user("doctor").stdout
    assert subprocess.run([user.assets / "vmlinux"]).returncode == 7

    user.publish("2", result="undeclared_name")
    failed = user("kernel", "build")
    assert failed.returncode == 1 and "undeclared_name" in failed.stderr
    assert subprocess.run([user.assets / "vmlinux"]).returncode == 7

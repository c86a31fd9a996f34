"""Bad input to carrel run gets one line with the cause, and leaves nothing behind."""

import shutil
import subprocess

import pytest
from harness import ASSETS, BUILD, wait_until


def stored(carrel):
    """Empty folders for each kind of state may stay, and so may audit logs and the KVM verdict."""
    return {path for path in carrel.home.glob("tenants/*/*/*") if path.parent.name != "audit"}


def refusal(carrel, *flags):
    """The line with which run refuses, in the foreground and detached alike."""
    before, running = stored(carrel), set(carrel.processes())
    lines = set()
    for mode in (["--", "true"], ["--detach"]):
        result = carrel("run", *flags, *mode, status=125)
        assert result.stdout == b""
        lines.add(result.error)
        wait_until(lambda: set(carrel.processes()) == running, "the supervisor has exited")
        assert stored(carrel) == before
    (line,) = lines
    return line


@pytest.fixture
def assets(carrel):
    """The assets of a copy of Carrel, which `carrel` now runs. They may be damaged."""
    folder = carrel.folder / "install"
    (folder / "assets/images").mkdir(parents=True)
    carrel.program = shutil.copy(BUILD / "carrel", folder)
    for name in ("carrel-vmm", "carrel-checkout", "initramfs.cpio", "assets/vmlinux",
                 "assets/images/base.erofs"):
        (folder / name).symlink_to(BUILD / name)
    return folder / "assets"


def cut_off(assets, name, length):
    (assets / name).unlink()
    with open(ASSETS / name, "rb") as whole:
        (assets / name).write_bytes(whole.read(length))


@pytest.mark.parametrize("name, fix", [("vmlinux", "carrel kernel fetch"),
                                       ("images/base.erofs", "carrel image build base")])
def test_a_missing_kernel_or_image_is_refused_with_the_fix(carrel, assets, name, fix):
    (assets / name).unlink()
    assert fix in refusal(carrel, "--image", "base")


@pytest.mark.parametrize("length", [0, 40, 3 << 20])
def test_a_cut_off_kernel(carrel, assets, length):
    cut_off(assets, "vmlinux", length)
    assert "kernel" in refusal(carrel, "--image", "base")


@pytest.mark.parametrize("length", [0, 1100, 3 << 20])
def test_a_cut_off_image(carrel, assets, length):
    cut_off(assets, "images/base.erofs", length)
    line = refusal(carrel, "--image", "base")
    assert "image" in line and "base" in line


@pytest.mark.parametrize("flag", ["--image", "--from", "--resume"])
def test_an_unknown_origin(carrel, flag):
    assert "absent" in refusal(carrel, flag, "absent")


@pytest.mark.parametrize("flag, value", [
    ("--memory", "63M"), ("--memory", "17G"), ("--memory", "lots"),
    ("--memory", "99999999999999999999G"), ("--cpus", "0"), ("--cpus", "9"), ("--timeout", "soon"),
])
def test_an_impossible_size(carrel, flag, value):
    assert flag.lstrip("-") in refusal(carrel, "--image", "base", flag, value)


@pytest.mark.parametrize("text, cause", [
    ('{"image": "base",\n "egres": []}', "egress"),
    ('{"image": "base",\n}', "line 2"),
    ('{"cpus": 1, "cpus": 2}', "cpus"),
    ('{"egress": [{"host": "shop.test", "port": 70000}]}', "port"),
    ("[]", "object"),
])
def test_a_bad_spec(carrel, tmp_path, text, cause):
    (tmp_path / "spec.json").write_text(text)
    assert cause in refusal(carrel, "--spec", tmp_path / "spec.json")


def test_a_missing_spec(carrel, tmp_path):
    assert "absent.json" in refusal(carrel, "--spec", tmp_path / "absent.json")


@pytest.mark.parametrize("name", ["../escape", "two\nlines", "x" * 300])
def test_an_impossible_name(carrel, name):
    assert "name" in refusal(carrel, "--image", "base", "--name", name)


def test_a_name_in_use_spares_its_owner(carrel, session):
    line = refusal(carrel, "--image", "base", "--name", session)
    assert session.id in line and "in use" in line
    assert session.sh("echo alive") == "alive"


@pytest.mark.parametrize("damage", ["mount -t tmpfs none /dev", "mount --bind /dev/null /dev/kvm"])
def test_no_usable_kvm(carrel, damage):
    def without_kvm(*args):
        return subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c",
                               f'{damage} && exec "$@"', "sh", carrel.program, *args],
                              env=carrel.env, capture_output=True, text=True)

    done = without_kvm("run", "--image", "base", "--", "true")
    (line,) = done.stderr.splitlines()
    assert "kvm" in line.lower()
    assert (done.returncode, done.stdout) == (125, "")
    assert not stored(carrel)
    assert without_kvm("doctor", "--kvm").returncode == 1

"""`carrel assets`: kernels and images in one file."""

import gzip
import json
import random
import shutil
import subprocess

import pytest
from harness.archives import digest, entry, tar
from images import erofs, pack
from images.importer import read_source
from support.common import ARCH, Failure

KERNELS = {"vmlinux": b"tuned", "stock/vmlinux": b"stock",
           "stock/vmlinux.modules/modules.dep": b"a.ko:", "stock/vmlinux.modules/a.ko": b"module"}


def small_image(folder, text):
    (folder / text).mkdir()
    (folder / text / "note").write_text(text)
    subprocess.run(["mkfs.erofs", "--quiet", folder / f"{text}.erofs", folder / text], check=True)
    erofs.stamp(folder / f"{text}.erofs")
    return (folder / f"{text}.erofs").read_bytes()


def by_hand(files, *more, **changes):
    listing = {"version": 1, "architecture": ARCH,
               "files": {name: digest(data) for name, data in files.items()}} | changes
    return tar(*(entry(name, data) for name, data in files.items()), *more,
               entry(pack.LIST, json.dumps(listing).encode()))


def installed(assets):
    return {name: (assets / name).read_bytes()
            for name in [*KERNELS, "images/base.erofs"] if (assets / name).exists()}


@pytest.fixture
def assets(carrel):
    carrel.env["CARREL_ASSETS"] = str(carrel.folder / "assets")
    carrel.env["CARREL_CACHE"] = str(carrel.folder / "cache")
    return carrel.folder / "assets"


def test_what_is_packed_is_installed_on_a_host_with_no_apt(carrel, assets, tmp_path):
    files = KERNELS | {"images/base.erofs": small_image(tmp_path, "one")}
    for name, data in files.items():
        (tmp_path / "made" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "made" / name).write_bytes(data)
    made = {"CARREL_ASSETS": str(tmp_path / "made")}
    carrel("assets", "pack", tmp_path / "pack", env=made)
    assert carrel("assets", "pack", "-", env=made).stdout == (tmp_path / "pack").read_bytes()
    listed = subprocess.check_output(["tar", "-tf", tmp_path / "pack"], text=True).split()
    assert set(listed) == {*files, pack.LIST}

    (tmp_path / "bin").mkdir()
    for program in ("cp", "rm"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    carrel.env["PATH"] = str(tmp_path / "bin")
    for words in (["kernel", "fetch"], ["image", "build", "base"]):
        assert "carrel assets install" in carrel(*words, status=1).error
    carrel("assets", "install", "-", input=gzip.compress((tmp_path / "pack").read_bytes()))
    assert installed(assets) == files
    assert [row["name"] for row in carrel("image", "ls", "--json").json()] == ["base"]


def test_installing_again_repairs_and_a_newer_pack_leaves_the_old_build(carrel, assets, tmp_path):
    old, new = (KERNELS | {"images/base.erofs": small_image(tmp_path, text)} for text in "ab")
    carrel("assets", "install", "-", input=by_hand(old))
    first = (assets / "images/base.erofs").resolve()
    inode = first.stat().st_ino
    (assets / "stock/vmlinux.modules/a.ko").write_text("rot")
    assert "damaged" in carrel("assets", "install", "-", input=by_hand(old)).error
    assert installed(assets) == old and first.stat().st_ino == inode
    carrel("assets", "install", "-", input=by_hand(new))
    assert installed(assets) == new and first.read_bytes() == old["images/base.erofs"]
    assert "old build" in carrel("gc").text and not first.exists()


NEW = {"vmlinux": b"new"}


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"), (by_hand(NEW)[:-1100], "cut off"), (tar(entry("vmlinux")), "not a file from"),
    (by_hand(NEW).replace(b"new", b"now"), "damaged"), (by_hand(NEW, version=2), "newer Carrel"),
    (by_hand(NEW, architecture="s390x"), "'s390x'"), (by_hand({}), "must list"),
    (by_hand(NEW | {"../escape": b""}), "leads out"),
    (by_hand(NEW | {"images/.homes/x": b""}), "not the name"),
    (by_hand(NEW | {"stock/vmlinux.modules/a.ko": b""}), "without their kernel"),
    (by_hand(NEW | {"images/base.erofs": bytes(8192)}), "images/base.erofs"),
    (by_hand(NEW, entry("vmlinux", kind="symlink", to="/etc/passwd")), "missing"),
    (by_hand(NEW | {"stock/vmlinux": b"new"}, entry("stock/vmlinux", kind="link", to="vmlinux")),
     "two names"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_an_unsound_pack_changes_nothing(carrel, assets, content, cause):
    assets.mkdir()
    (assets / "vmlinux").write_text("old")
    assert cause in carrel("assets", "install", "-", input=content, status=1).error
    assert {path.name: path.read_text() for path in assets.iterdir()
            if path.suffix != ".lock"} == {"vmlinux": "old"}


def test_no_mutation_of_the_list_ends_in_anything_but_a_refusal_or_known_names(tmp_path):
    text = json.dumps({"version": 1, "architecture": ARCH,
                       "files": {name: digest(data) for name, data in KERNELS.items()}}).encode()
    chance, refused = random.Random(1), 0
    pieces = [b" ", b"/", b"..", b"null", b"[]", b"{}", b"0", b'"', b"\\u0000", b"\\ud800", b"\xff"]
    for number in range(300):
        at = chance.randrange(len(text))
        listing = text[:at] + chance.choice(pieces) + text[at + chance.choice([0, 1, 7]):]
        (scratch := tmp_path / str(number)).mkdir()
        (scratch / "pack").write_bytes(tar(*(entry(*file) for file in KERNELS.items()),
                                           entry(pack.LIST, listing)))
        try:
            files = pack.listed_files(read_source(scratch / "pack", scratch))
            assert pack.lay_out(files, scratch).keys() <= {"vmlinux", "stock"}
        except Failure:
            refused += 1
    assert 100 < refused < 300

"""The snapshot commands that need no VM, on small files."""

import fcntl
import os
import resource
import signal
import struct
import zlib

import pytest
from harness.snapshot_file import PAGE, SnapshotFile, write_snapshot
from support.warm import snapshot_path

MEMORY = 4 << 20
NOTE = {"image": "tiny", "image_id": "ab" * 16}
OLD, NEW, ADDED = (bytes([value]) * PAGE for value in (1, 2, 3))


@pytest.fixture
def image(carrel):
    """Only an erofs superblock: its magic, its block size and its UUID."""
    path = carrel.home / "tenants/default/images/tiny.erofs"
    path.parent.mkdir(parents=True)
    path.write_bytes(bytes(1024) + struct.pack("<I8xB35x16s", 0xe0f5e1e2, 12, b"\xab" * 16))
    return path


@pytest.fixture
def template(carrel, image):
    return write_snapshot(snapshot_path(carrel.home, "under"), MEMORY, NOTE, {0: OLD, 7: OLD})


@pytest.fixture
def diff(carrel, template):
    return write_snapshot(snapshot_path(carrel.home, "over"), MEMORY, NOTE | {"template": "under"},
                          {7: NEW, 900: ADDED}, template)


def names(carrel, *flags):
    return [row["name"] for row in carrel("snapshot", "ls", "--json", *flags).json()]


def test_ls_describes_each_and_does_not_hide_a_damaged_one(carrel, diff):
    diff.path.with_name("broken").write_bytes(b"CARRELSN")
    broken, over, under = carrel("snapshot", "ls", "--json").json()
    assert broken["kind"] == "unusable" and "cut off" in broken["error"]
    assert over.items() >= {"kind": "diff", "template": "under", "image": "tiny", "cpus": 1,
                            "memory": MEMORY, "id": diff.id.hex()}.items()
    assert (under["kind"], under["template"]) == ("template", None)
    table = carrel("snapshot", "ls")
    assert table.text.splitlines()[2].split()[:4] == ["over", "diff", "under", "tiny"]
    assert "'broken': it is cut off" in table.error
    assert names(carrel, "--tenant", "another") == []
    carrel("snapshot", "rm", "broken")


def test_another_architectures_snapshot_can_be_copied_but_is_refused_by_name(carrel, image):
    write_snapshot(snapshot_path(carrel.home, "far"), MEMORY, NOTE, {0: OLD}, architecture="arm64")
    carrel("snapshot", "export", "far", carrel.folder / "stream")
    carrel("snapshot", "import", carrel.folder / "stream", "copy")
    assert [row["architecture"] for row in carrel("snapshot", "ls", "--json").json()] == [
        "arm64", "arm64"]
    error = carrel("run", "--from", "copy", "--", "true", status=125,
                   env={"CARREL_KVM_DEVICE": "/dev/null"}).error
    assert "it was made on arm64, and this host is x86-64" in error


def test_text_in_a_note_cannot_reach_the_terminal(carrel, template):
    write_snapshot(template.path.with_name("a"), MEMORY, {"image": "\x1b[2J"}, {})
    write_snapshot(template.path.with_name("b"), MEMORY, NOTE | {"template": "../\x1b[2J"}, {},
                   template)
    for words in (["ls"], ["verify", "a"], ["verify", "b"]):
        result = carrel("snapshot", *words, status=0 if words == ["ls"] else 1)
        assert b"\x1b" not in result.stdout + result.stderr


def test_template_stays_while_something_needs_it(carrel, template, diff):
    assert "template of 'over'" in carrel("snapshot", "rm", "under", status=1).error
    assert "no snapshot 'gone'" in carrel("snapshot", "rm", "gone", "over", status=1).error
    with open(template.path) as pin:
        fcntl.flock(pin, fcntl.LOCK_SH)
        assert "running session" in carrel("snapshot", "rm", "under", status=1).error
    carrel("snapshot", "rm", "under")
    assert names(carrel) == []


def test_verify_covers_the_template_and_the_image(carrel, image, template, diff):
    assert carrel("snapshot", "verify", "over").text == "over: ok"
    image.unlink()
    assert "whole, but cannot run here" in carrel("snapshot", "verify", "over", status=1).error
    template.flip(template.pages_at)
    verdict = carrel("snapshot", "verify", "over", "--json", status=1).json()
    assert not verdict["ok"] and "template 'under': its page 0 was altered" in verdict["error"]
    write_snapshot(template.path, MEMORY, NOTE, {})
    assert "another template" in carrel("snapshot", "verify", "over", status=1).error


def test_export_and_import_by_file_pipe_and_link(carrel, diff):
    file, link = carrel.folder / "an export", carrel.folder / "link"
    carrel("snapshot", "export", "over", file)
    stream = carrel("snapshot", "export", "over", "-").stdout
    assert stream == file.read_bytes() and b"under" not in zlib.decompress(stream)
    link.symlink_to(file)
    file.write_bytes(bytes(10 * len(stream)))
    carrel("snapshot", "export", "over", link)
    carrel("snapshot", "rm", "over", "under")

    carrel("snapshot", "import", file, "one")
    carrel("snapshot", "import", "-", "two", input=stream)
    for name in ("one", "two"):
        carrel("snapshot", "verify", name)
        pages = SnapshotFile(snapshot_path(carrel.home, name)).pages()
        assert dict(pages) == {0: OLD, 7: NEW, 900: ADDED}
    assert "already a snapshot 'one'" in carrel("snapshot", "import", file, "one", status=1).error


def test_failed_export_keeps_the_file_that_was_there(carrel, diff):
    file = carrel.folder / "export"
    file.write_text("precious")
    diff.flip(diff.pages_at + PAGE)
    assert "page 900 was altered" in carrel("snapshot", "export", "over", file, status=1).error
    assert "no snapshot" in carrel("snapshot", "export", "typo", file, status=1).error
    assert file.read_text() == "precious"
    assert "No space left" in carrel("snapshot", "export", "under", "/dev/full", status=1).error
    assert "No such file" in carrel("snapshot", "export", "under", file.with_name("no") / "export",
                                    status=1).error


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (PAGE, PAGE))


def test_failed_import_leaves_nothing(carrel, template):
    stream = carrel("snapshot", "export", "under", "-").stdout
    for data, reason in [(stream[:-1], "cut off"), (stream + b"\0", "data follows"),
                         (b"", "cut off"), (b"plain text", "not an exported snapshot")]:
        assert reason in carrel("snapshot", "import", "-", "new", input=data, status=1).error
    cramped = carrel.spawn("snapshot", "import", "-", "new", preexec_fn=limit_file_size)
    assert b"cannot write the snapshot" in cramped.communicate(stream)[1]
    assert os.listdir(template.path.parent) == ["under"]


@pytest.mark.parametrize("words", [["verify", "../x"], ["export", "../x", "-"], ["rm", "../x"],
                                   ["import", "-", "../x"], ["create", "id", "../x"],
                                   ["create", "id", "x", "--wait", "forever"], ["rm"]])
def test_bad_usage_gets_one_line(carrel, words):
    assert carrel("snapshot", *words, status=2).error


def test_pool_template_is_listed_for_and_kept_by_the_tenants_that_share_it(carrel):
    acme = ["--tenant", "acme"]
    carrel("tenant", "create", "acme", "--sharing", "pool")
    shared = write_snapshot(snapshot_path(carrel.home, "shared", "pool"), MEMORY, NOTE, {0: OLD})
    write_snapshot(snapshot_path(carrel.home, "own", "acme"), MEMORY,
                   NOTE | {"template": "shared"}, {0: NEW}, shared)
    assert (names(carrel, *acme), names(carrel)) == (["own", "shared"], [])

    stream = carrel("snapshot", "export", *acme, "own", "-").stdout
    assert "already" in carrel("snapshot", "import", *acme, "-", "shared", input=stream,
                               status=1).error
    assert "no snapshot" in carrel("snapshot", "rm", *acme, "shared", status=1).error
    assert "acme" in carrel("snapshot", "rm", "--tenant", "pool", "shared", status=1).error
    carrel("snapshot", "rm", *acme, "own")
    carrel("snapshot", "rm", "--tenant", "pool", "shared")

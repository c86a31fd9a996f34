"""carrel image import, on archives that are damaged, too large or meant to escape."""

import gzip
import json
import os
import random
import signal
import tarfile

import pytest
from erofs_reader import Image
from harness import Carrel, scaled, wait_until
from harness.archives import AMD64, Layout, digest, entry, layout_of, tar
from harness.limits import limit
from images import container, erofs, tree, unpack
from images.importer import import_image
from images.stream import MAX_PADDING
from support.common import Failure

PROGRAM = entry("program", b"x" * 600)
SECRET = b"the canary's secret"


@pytest.fixture
def canary(tmp_path):
    """A folder outside the image, with a file that must be neither changed nor read."""
    folder = tmp_path / "canary"
    folder.mkdir()
    (folder / "file").write_bytes(SECRET)
    before = folder.stat(), (folder / "file").stat()
    yield folder
    for path, old in zip([folder, folder / "file"], before):
        assert path.stat().st_ctime_ns == old.st_ctime_ns


def refusal(source, tmp_path):
    """In this process, which is quicker. test_a_refusal_... shows what the command makes of it."""
    scratch = tmp_path / f"images/{len(list(tmp_path.glob('images/*')))}"
    scratch.mkdir(parents=True)
    if isinstance(source, bytes):
        (scratch / "given").write_bytes(source)
        source = scratch / "given"
    with pytest.raises(Failure) as failure:
        import_image(source, None, scratch, scratch / "image")
    assert str(failure.value).isprintable()
    return str(failure.value)


def test_paths_and_links_that_point_outside_stay_inside(carrel, canary, tmp_path):
    climb = "../" * 30 + str(canary)
    lower = tar(entry(f"{canary}/absolute"), entry("abs", kind="symlink", to=str(canary)),
                entry("rel", kind="symlink", to=climb), entry("abs/through-abs"),
                entry("to-file", kind="symlink", to=f"{canary}/file"),
                entry("hard-to-link", kind="link", to="to-file"),
                entry("replaced", kind="symlink", to=f"{canary}/file"),
                entry("replaced", b"inside", mode=0o4777), entry("etc", kind="symlink", to=climb),
                entry("to-dir", kind="symlink", to=str(canary)), entry("to-dir", kind="dir"))
    upper = tar(entry("rel/through-rel"), entry("abs/.wh.file"), entry(".wh..."), entry(".wh.."))
    carrel("image", "import", "app",
           layout_of(tmp_path / "oci", lower, upper, config={"WorkingDir": "/abs/cwd"}))
    image = Image(carrel, "app")
    assert image.names(str(canary)[1:]) == {"absolute", "through-abs", "through-rel", "cwd"}
    assert image.text("replaced") == "inside" and SECRET not in image.file.read_bytes()


def test_a_root_directorys_links_are_not_followed(carrel, canary, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (root / "program").touch(0o755)
    (root / "folder").symlink_to(canary)
    (root / "manifest.json").symlink_to(canary / "file")
    carrel("image", "import", "app", root)
    assert SECRET not in Image(carrel, "app").file.read_bytes()


def test_nothing_that_leaves_the_image_or_names_a_host_file_is_taken(canary, tmp_path):
    climb = os.path.relpath(canary, tmp_path / "images/0/root")
    for number, (entries, cause) in enumerate([
        ([entry(f"{climb}/new")], "leads out of the image"),
        ([entry(f"a/../{climb}/.wh.file")], "leads out of the image"),
        ([entry("hard", kind="link", to=f"{climb}/file")], "leads out of the image"),
        ([entry("hard", kind="link", to=f"{canary}/file")], "no file of the image"),
        ([entry("out", kind="symlink", to=str(canary)), entry("hard", kind="link", to="out/file")],
         "no file of the image"),
        ([entry(".", kind="symlink", to=str(canary))], "root must be a directory"),
    ]):
        assert cause in refusal(layout_of(tmp_path / f"oci{number}", tar(*entries)), tmp_path)
        assert cause in refusal(tar(*entries), tmp_path)


def test_a_manifest_cannot_name_a_host_file(canary, tmp_path):
    layout = Layout(tmp_path / "oci")
    image = layout.image(SECRET, pack=bytes)
    layout.path(layout.layers[0]).unlink()
    layout.path(layout.layers[0]).symlink_to(canary / "file")
    assert "is missing" in refusal(layout.publish(image), tmp_path)
    assert "is missing" in refusal(layout.as_tar(), tmp_path)
    outside = os.path.relpath(canary / "file", layout.folder / "blobs/sha256")
    assert "not a SHA-256" in refusal(layout.publish({"digest": f"sha256:{outside}"}), tmp_path)
    manifest = json.dumps([{"Config": f"{canary}/file", "Layers": []}]).encode()
    assert "is missing" in refusal(tar(entry("manifest.json", manifest)), tmp_path)


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
def test_each_digest_and_size_is_checked(tmp_path, part):
    layout = Layout(tmp_path / "oci")
    image = layout.image(tar(PROGRAM))
    parts = {"manifest": image, "config": layout.config, "layer": layout.layers[0]}
    path = layout.path(parts[part])
    whole = path.read_bytes()
    path.write_bytes(whole[:4] + b"!" + whole[5:])
    assert f"its digest is not sha256:{path.name}" in refusal(layout.publish(image), tmp_path)
    path.write_bytes(whole + b" ")
    assert "not the size" in refusal(layout.folder, tmp_path)


def raw_header(name, kind=tarfile.REGTYPE, size=0):
    header = tarfile.TarInfo(name)
    header.type, header.size = kind, size
    return header.tobuf(tarfile.GNU_FORMAT)


LAYERS = {
    "junk": (b"not a tar file" * 99, "not a tar file"),
    "bad header": (PROGRAM + b"?" * 512 + PROGRAM, "header at byte 1,536 is damaged"),
    "cut": (entry("big", bytes(5000))[:2048], "cut off"),
    "cut in its last block": (PROGRAM[:1100], "cut off"),
    "huge file": (raw_header("big", size=tree.MAX_BYTES), "more than 64 GiB"),
    "huge header": (raw_header("x", tarfile.XHDTYPE, 1 << 40), "header is too large"),
    "header chain": (raw_header("x", tarfile.XHDTYPE) * 2000, "header|not a tar"),
    "negative size": (PROGRAM + raw_header("back", size=-512), "malformed|damaged"),
    "huge holes": (entry("x", pax_headers={"GNU.sparse.map": "0,0", "GNU.sparse.size": "9" * 15}),
                   "more than 64 GiB"),
    "padding": (tar(PROGRAM) + bytes(MAX_PADDING + (2 << 20)), "follow the end"),
    "unknown type": (raw_header("x", b"Q"), "type 'Q' is unknown"),
    "long part": (entry("x" * (tree.MAX_NAME + 1)), "longer than 255"),
    "long path": (entry("/".join(["x" * 200] * 20)), "more than 3840"),
    "nul": (entry("a", pax_headers={"path": "a\0\x1b[2J"}), "has a NUL"),
    "deep": (entry("d/" * (tree.MAX_DEPTH + 1) + "f"), "128 directories deep"),
    "link loop": (entry("a", kind="symlink", to="a") + entry("a/b"), "too many"),
    "empty link": (entry("a", kind="symlink"), "target must have"),
    "under a file": (PROGRAM + entry("program/x"), "is not a directory"),
    "link to a directory": (entry("d/f") + entry("d/l", kind="link", to="d"), "no file of"),
    "owner": (entry("a", uid=2**32), "owner is out of range"),
}


def global_keys(count):
    return tarfile.TarInfo.create_pax_global_header({f"k{n}": "v" for n in range(count)}) + PROGRAM


def through_a_link(parts):
    """The link, and then each part of its target, lead to the directory of the file."""
    return entry("l", kind="symlink", to="/".join(["."] * (parts - 1))) + entry("l/f")


@pytest.mark.parametrize("name, make, cause", [
    ("images/tree.py:MAX_PATH", lambda n: entry((("x" * 199 + "/") * 19).ljust(n, "f")), "3840"),
    ("images/tree.py:MAX_STEPS", through_a_link, "too many"),
    ("unpack.py:MAX_GLOBAL_KEYS", global_keys, "malformed")], ids=["path", "steps", "keys"])
def test_a_layer_at_a_limit_and_one_past_it(tmp_path, name, make, cause):
    at, past = (layout_of(tmp_path / str(n), tar(PROGRAM), tar(make(n)))
                for n in (limit(name), limit(name) + 1))
    (scratch := tmp_path / "scratch").mkdir()
    import_image(at, None, scratch, scratch / "image")
    assert cause in refusal(past, tmp_path)


@pytest.mark.parametrize("name", LAYERS)
def test_a_malformed_layer_is_named(tmp_path, name):
    layer, causes = LAYERS[name]
    found = refusal(layout_of(tmp_path / "oci", tar(PROGRAM), layer), tmp_path)
    assert found.startswith("layer 2: ") and any(cause in found for cause in causes.split("|"))


@pytest.mark.parametrize("options, cause", [
    ({"diff_ids": [digest(b"other")]}, "unpacked, its digest is not"),
    ({"diff_ids": [digest(b"")] * 2}, "does not describe its layers"),
    ({"pack": lambda layer: gzip.compress(layer)[:-9]}, "cut off"),
    ({"pack": lambda layer: b"\x28\xb5\x2f\xfd" + layer[4:200]}, "damaged"),
    ({"platform": {"os": "windows", "architecture": "amd64"}}, "only for: 'windows/amd64'"),
    ({"config": {"Cmd": [1]}}, "'Cmd' must be a list of strings"),
    ({"config": {"User": 0}}, "'User' must be a string"),
    ({"config": {"Env": ["A=\0"]}}, "has a NUL"),
    ({"config": {"Env": ["A=\ud800"]}}, "not valid Unicode"),
    ({"config": {"Env": ["A=" + "x" * erofs.MAX_SETTINGS]}}, "more than 128 KiB"),
    ({"config": {"Labels": " " * container.MAX_JSON}}, "larger than 4 MiB"),
    ({"config": {"WorkingDir": "/program/x"}}, "working directory"),
])
def test_a_malformed_image_is_named(tmp_path, options, cause):
    assert cause in refusal(layout_of(tmp_path / "oci", tar(PROGRAM), **options), tmp_path)


def test_layers_indexes_and_entries_are_counted(tmp_path, monkeypatch):
    layout = Layout(tmp_path / "oci")
    too_many = layout.image(*[tar()] * (container.MAX_LAYERS + 1))
    assert "more than 256 layers" in refusal(layout.publish(too_many), tmp_path)
    nested = layout.image(tar(PROGRAM))
    for _ in range(container.MAX_INDEXES):
        nested = layout.index(nested)
    assert "more than 64 indexes" in refusal(layout.publish(nested), tmp_path)
    monkeypatch.setattr(tree, "MAX_ENTRIES", 20)
    assert "more than 20 entries" in refusal(tar(*[entry("a/b", kind="dir")] * 20), tmp_path)


def test_a_root_archive_must_be_whole_and_hold_a_program(tmp_path):
    whole = tar(PROGRAM, PROGRAM)
    for length in [512, 1000, 1112, 1536, 2600, 3072]:
        assert "cut off" in refusal(whole[:length], tmp_path)
    assert "is empty" in refusal(b"", tmp_path)
    assert "root with a program" in refusal(tar(entry("notes", mode=0o644)), tmp_path)


def test_no_mutation_of_a_layer_ends_in_anything_but_a_refusal_or_a_tree(tmp_path):
    headers = [entry("d", kind="dir"), entry("d/" + "f" * 120, b"data", uid=1 << 30),
               entry("l", kind="symlink", to="d"), entry("l/h", kind="link", to="l"),
               entry("x", pax_headers={"SCHILY.xattr.user.a": "b"}),
               entry("s", b"ab", pax_headers={"GNU.sparse.map": "0,1,8,1", "GNU.sparse.size": "9"}),
               raw_header("g", tarfile.GNUTYPE_SPARSE), entry("d/.wh..wh..opq")]
    chance, refused = random.Random(1), 0
    for number in range(400):
        layer = bytearray(tar(*headers))
        used = [at for at, byte in enumerate(layer) if byte]
        for at in chance.sample(used, 2):
            layer[at] = chance.choice(b"0179-./=, \0\x80\xffxgLKS")
            block = at - at % 512
            if layer[block + 257:block + 262] == b"ustar":
                layer[block + 148:block + 156] = b" " * 8
                layer[block + 148:block + 155] = b"%06o\0" % sum(layer[block:block + 512])
        (tmp_path / "layer").write_bytes(layer)
        try:
            with open(tmp_path / "layer", "rb") as file:
                unpack.Unpacker(tree.Tree(), tmp_path / str(number)).read_tar(
                    unpack.Source(file, lambda _: None), digest(layer))
        except Failure:
            refused += 1
    assert 40 < refused < 360


def spoiled(value, chance):
    """A copy with one member, at any depth, of another type or with other text."""
    keys = []
    if isinstance(value, dict):
        keys = list(value)
    elif isinstance(value, list):
        keys = range(len(value))
    if not keys or chance.random() < 0.1:
        return chance.choice([None, True, -1, 1e999, "", "\0\x1b\ud800", "../..", [], [[]], [None],
                              {}, {"manifests": [value]}, [value], f"{value}0"])
    key, changed = chance.choice(keys), value.copy()
    changed[key] = spoiled(value[key], chance)
    return changed


@pytest.mark.parametrize("form", ["oci", "docker"])
def test_no_mutation_of_the_json_ends_in_anything_but_a_refusal_or_an_image(tmp_path, monkeypatch,
                                                                            form):
    """Each digest and size is mended after the change, as a forger would."""
    monkeypatch.setattr(erofs, "write", lambda *_: None)
    layer, chance, refused = tar(PROGRAM), random.Random(1), 0
    settings = {"Entrypoint": ["a"], "Cmd": "b", "Env": ["A=b"], "User": "u", "WorkingDir": "/w"}
    for number in range(300):
        def document(which, value):
            return spoiled(value, chance) if number % 3 == which else value

        layout = Layout(tmp_path / f"{number}/source")
        blob = layout.blob(layer, "layer.v1.tar")
        config = layout.blob(document(0, {**AMD64, "config": settings,
                                          "rootfs": {"diff_ids": [digest(layer)]}}), "config")
        manifest = layout.blob(document(1, {"config": config, "layers": [blob]}), "manifest")
        name, top = "index.json", {"manifests": [manifest | {
            "platform": AMD64 | {"variant": "v1"}, "annotations": {container.NAME_KEYS[0]: "a"},
            "artifactType": config["mediaType"]}]}
        if form == "docker":
            (layout.folder / "oci-layout").unlink()
            name, top = "manifest.json", [{"Config": container.blob_path(config), "RepoTags": ["a"],
                                           "Layers": [container.blob_path(blob)]}]
        (layout.folder / name).write_text(json.dumps(document(2, top)))
        (scratch := tmp_path / f"{number}/images/scratch").mkdir(parents=True)
        try:
            import_image(layout.folder, chance.choice([None, "a"]), scratch, scratch / "image")
        except Failure as failure:
            assert str(failure).isprintable()
            refused += 1
    assert 100 < refused < 290


def test_a_refusal_is_one_line_and_keeps_the_old_image(tmp_path):
    with Carrel() as carrel:
        carrel("image", "import", "app", "-", input=tar(PROGRAM))
        folder = carrel.home / "tenants/default/images"
        before = (folder / "app.erofs").read_bytes()
        hostile = tar(entry("../\x1b[2J\n"))
        assert carrel("image", "import", "app", "-", input=hostile, status=1).error == (
            r"carrel: cannot import standard input: '../\x1b[2J\n': "
            "its name leads out of the image")
        assert "no such file" in carrel("image", "import", "app", "alpine", status=1).error
        assert "../app" in carrel("image", "import", "../app", tmp_path, status=2).error
        (tmp_path / "cut").write_bytes(before[:2048])
        assert "cut off" in carrel("image", "import", "app", tmp_path / "cut", status=1).error
        (tmp_path / "odd").write_bytes(before.replace(b"settings 1\n{}", b"settings 1\n[]"))
        assert "settings" in carrel("image", "import", "app", tmp_path / "odd", status=1).error
        assert os.listdir(folder) == ["app.erofs"] and (folder / "app.erofs").read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_import_that_is_ended_leaves_nothing_after_gc(carrel, number):
    folder = carrel.home / "tenants/default/images"
    importing = carrel.spawn("image", "import", "app", "-")
    wait_until(lambda: list(folder.glob(".making-*/source")), "it has begun")
    assert carrel("gc").text == ""
    importing.send_signal(number)
    importing.wait(scaled(10))
    assert carrel("gc").text == ("an unfinished image" if number == signal.SIGKILL else "")
    assert os.listdir(folder) == []

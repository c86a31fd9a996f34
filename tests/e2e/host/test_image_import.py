"""carrel image import, on what real tools write."""

import gzip
import json
import lzma
import os
import shutil
import struct
import subprocess
import tempfile

import pytest
from erofs_reader import Image
from harness import BUILD, CHECKOUT, Carrel
from harness.archives import AMD64, Layout, entry, layout_of, tar

ARM64 = {"os": "linux", "architecture": "arm64"}
ATTESTATION_MARKS = [{}, {"platform": AMD64}, {"artifactType": "application/spdx+json"},
                     {"annotations": {"vnd.docker.reference.type": "attestation-manifest"}}]
SETTINGS = {"entrypoint": ["/bin/app", "--serve"], "command": ["naïve"], "user": "app:staff",
            "cwd": "/srv/made", "env": {"PATH": "/bin", "PAIR": "a=b"}}
LOWER = tar(
    entry("bin/app", b"one", mode=0o4755, mtime=1600000000),
    entry("bin/same", kind="link", to="bin/app"),
    entry("home/app", kind="dir", mode=0o2750, uid=1000, gid=50),
    entry("home/app/secret", b"kept", mode=0, uid=200000, gid=300000),
    entry("home/app/pipe", kind="fifo", mode=0o620),
    entry("lib", kind="symlink", to="/usr/lib"), entry("usr/lib/" + "long" * 50, b"long"),
    entry("gone/file"), entry("emptied/old"), entry("version", b"1"))
UPPER = tar(entry(".wh.gone"), entry("emptied/.wh..wh..opq"), entry("emptied/new"),
            entry("version", b"2"))


def tool(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def listed(carrel, name):
    return next(row for row in carrel("image", "ls", "--json").json() if row["name"] == name)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """An OCI layout by umoci, with the tag v1."""
    folder = tmp_path_factory.mktemp("made")
    image = f"{folder}/oci:v1"
    tool("umoci", "init", "--layout", folder / "oci")
    tool("umoci", "new", "--image", image)
    for layer in LOWER, UPPER:
        (folder / "layer").write_bytes(layer)
        tool("umoci", "raw", "add-layer", "--image", image, folder / "layer")
    tool("umoci", "config", "--image", image, "--config.entrypoint=/bin/app",
         "--config.entrypoint=--serve", "--config.cmd=naïve", "--config.user=app:staff",
         "--config.workingdir=/srv/made", "--config.env=PATH=/bin", "--config.env=PAIR=a=b")
    return folder / "oci"


@pytest.fixture(scope="module")
def imported(made):
    with Carrel() as carrel:
        assert carrel("image", "import", "app", made).stdout == b""
        yield carrel


def test_the_settings_are_the_images(imported):
    row = listed(imported, "app")
    assert {key: row[key] for key in SETTINGS} == SETTINGS
    assert "/bin/app --serve naïve" in imported("image", "ls").text


def test_layers_apply_in_order_with_their_whiteouts(imported):
    image = Image(imported, "app")
    assert image.names("emptied") == {"new"}
    assert not any("gone" in name or ".wh." in name for name in image.names())
    assert (image.text("version"), image.text("usr/lib/" + "long" * 50)) == ("2", "long")
    assert os.readlink(image.root / "lib") == "/usr/lib"
    assert {"srv/made", "dev", "proc", "sys", "run", "etc"} <= image.names()


def test_owners_modes_times_and_hard_links_are_the_archives(imported):
    image = Image(imported, "app")
    assert image.ownership("home/app") == (1000, 50, 0o750)
    assert image.ownership("home/app/secret") == (200000, 300000, 0)
    assert image.inode("bin/app") == image.inode("bin/same")
    assert (image.inode("bin/app")["Links"], image.inode("bin/app")["Timestamp"]) == (
        "2", "2020-09-13")
    assert (image.root / "home/app/pipe").is_fifo()
    assert (image.mode("bin/app"), image.mode("home/app")) == (0o4755, 0o2750)


@pytest.mark.parametrize("form, flags", [
    ("oci-archive:{}", []), ("docker-archive:{}:app:v1", []),
    ("oci:{}:v1", ["--dest-compress", "--dest-compress-format=zstd"]),
    ("oci:{}:v1", ["--dest-compress", "--dest-compress-format=zstd:chunked"]),
    ("oci:{}:v1", ["--format=v2s2"])])
def test_every_form_gives_the_same_image(carrel, imported, made, tmp_path, form, flags):
    copy = tmp_path / "copy"
    tool("skopeo", "--insecure-policy", "--tmpdir", tmp_path, "copy", "-q", *flags,
         f"oci:{made}:v1", form.format(copy))
    if "--dest-compress" in flags:
        assert any(blob.read_bytes().startswith(b"\x28\xb5\x2f\xfd")
                   for blob in copy.glob("blobs/*/*"))
    carrel("image", "import", "app", copy)
    assert listed(carrel, "app")["id"] == listed(imported, "app")["id"]


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
def test_a_newer_docker_archive_is_read_compressed_from_a_pipe(carrel, tmp_path, pack):
    layout = Layout(tmp_path / "saved")
    image = layout.image(tar(entry("which", b"saved")), pack=bytes)
    layout.publish(image | {"annotations": {"io.containerd.image.name": "hub.test/lib/app:latest"}})
    paths = [str(layout.path(blob).relative_to(layout.folder))
             for blob in [layout.config, *layout.layers]]
    (layout.folder / "manifest.json").write_text(
        json.dumps([{"Config": paths[0], "RepoTags": ["app:latest"], "Layers": paths[1:]}]))
    if pack is lzma.compress:  # As for an image that was saved by its id.
        (layout.folder / "index.json").write_text('{"schemaVersion": 2, "manifests": null}')
    carrel("image", "import", "app", "-", "--ref", "app", input=pack(layout.as_tar()))
    assert Image(carrel, "app").text("which") == "saved"


def test_a_user_who_is_not_root_makes_the_same_image(carrel, imported, made):
    """From a copy, since the checkout may lie where only root can go."""
    shutil.copy(BUILD / "carrel", carrel.folder)
    (carrel.folder / "carrel-checkout").write_text(str(carrel.folder))
    shutil.copytree(made, carrel.folder / "oci")
    for folder in "images", "support":
        shutil.copytree(CHECKOUT / "tools" / folder, carrel.folder / "tools" / folder)
    shutil.copy(CHECKOUT / "tools/image", carrel.folder / "tools")
    user = os.geteuid() or 65534
    tool("chown", "-R", str(user), carrel.folder)
    subprocess.run(["./carrel", "image", "import", "app", "oci"], cwd=carrel.folder, check=True,
                   user=user, env={"CARREL_HOME": "home", "PATH": os.defpath}, umask=0o077)
    assert Image(carrel, "app").file.read_bytes() == Image(imported, "app").file.read_bytes()


def test_what_umoci_inserts_is_read_though_it_has_no_end(carrel, tmp_path):
    image = f"{tmp_path}/oci:v1"
    (tmp_path / "file").write_text("short")
    tool("umoci", "init", "--layout", tmp_path / "oci")
    tool("umoci", "new", "--image", image)
    tool("umoci", "insert", "--rootless", "--image", image, tmp_path / "file", "/etc/file")
    carrel("image", "import", "app", tmp_path / "oci")
    assert Image(carrel, "app").text("etc/file") == "short"


def test_an_index_gives_the_plainest_image_for_this_processor(carrel, tmp_path):
    layout = Layout(tmp_path / "oci")
    platforms = {"arm": ARM64, "v3": AMD64 | {"variant": "v3"}, "plain": AMD64,
                 "attestation": {"os": "unknown", "architecture": "unknown"}}
    images = {name: layout.image(tar(entry("which", name.encode())), platform=platform)
              for name, platform in platforms.items()}
    layout.path(images["arm"]).unlink()
    carrel("image", "import", "app", layout.publish(layout.index(*images.values())))
    assert Image(carrel, "app").text("which") == "plain"
    layout.publish(layout.index(images["arm"], images["attestation"]))
    assert carrel("image", "import", "app", layout.folder, status=1).error.endswith(
        "no image for linux/amd64, only for: 'linux/arm64'")


def test_of_several_images_one_must_be_named(carrel, tmp_path):
    layout = Layout(tmp_path / "oci")
    layout.publish(*(layout.image(tar(entry("which", tag.encode())))
                     | {"annotations": {"org.opencontainers.image.ref.name": tag}}
                     for tag in ("v1", "v2")))
    for flags in [], ["--ref", "v3"]:
        assert "'v1', 'v2'" in carrel("image", "import", "a", layout.folder, *flags, status=1).error
    carrel("image", "import", "app", layout.folder, "--ref", "v2")
    assert Image(carrel, "app").text("which") == "v2"


def test_a_whiteout_spares_what_its_own_layer_wrote(carrel, tmp_path):
    lower = tar(entry("a/dir/old"), entry("a/old"), entry("b/old"), entry("b/file", b"old"),
                entry("b/linked", kind="link", to="b/file"), entry("c/was-dir/x"),
                entry("c/was-file"), entry("usr/lib/old"), entry("dev/disk"),
                entry("lib", kind="symlink", to="usr/lib"))
    upper = tar(entry("a/dir/new"), entry("a/.wh..wh..opq"), entry("b/new"), entry("b/.wh.new"),
                entry("b/.wh.old"), entry("b/.wh.absent"), entry("b/file", b"new"),
                entry("c/was-dir"), entry("c/was-file", kind="dir"), entry("c/was-file/y"),
                entry("lib/new"), entry(".wh..wh.plnk/1"), entry("dev/disk", kind="block"))
    carrel("image", "import", "app", layout_of(tmp_path / "oci", lower, upper))
    image = Image(carrel, "app")
    assert image.names("a") == {"dir", "dir/new"}
    assert image.names("b") == {"new", "file", "linked"}
    assert (image.text("b/file"), image.text("b/linked")) == ("new", "old")
    assert image.names("c") == {"was-dir", "was-file", "was-file/y"}
    assert (image.names("usr/lib"), image.names("dev")) == ({"old", "new"}, set())


@pytest.mark.parametrize("as_tar", [False, True])
def test_a_root_directory_is_an_image(carrel, tmp_path, as_tar):
    root = source = tmp_path / "root"
    (root / "bin").mkdir(parents=True)
    (root / "bin/app").write_text("program")
    (root / "bin/app").chmod(0o4711)
    os.link(root / "bin/app", root / "bin/same")
    (root / "manifest.json").write_text('{"name": "a web application"}')
    (root / ".wh.plain").touch()
    (root / "run").symlink_to("/var/run")
    with open(root / os.fsdecode(b"holes\xff"), "wb") as file:
        file.seek(1 << 20)
        file.write(b"end")
    if as_tar:
        source = tmp_path / "root.tgz"
        tool("tar", "--sparse", "--owner=0", "--group=0", "-czf", source, "-C", root, ".")
    carrel("image", "import", "app", source)
    image = Image(carrel, "app")
    assert (image.ownership("bin/app")[:2], image.mode("bin/app")) == ((0, 0), 0o4711)
    assert image.inode("bin/same")["Links"] == "2" and os.stat(root / "bin/app").st_nlink == 2
    assert (image.root / os.fsdecode(b"holes\xff")).read_bytes() == bytes(1 << 20) + b"end"
    assert ".wh.plain" in image.names() and not (image.root / "run").is_symlink()


def attributed(name, attributes, **options):
    return entry(name, **options, pax_headers={
        f"SCHILY.xattr.{key}": value.decode(errors="surrogateescape")
        for key, value in attributes.items()})


def test_extended_attributes_are_kept_but_for_the_overlays_and_the_oversized(carrel, tmp_path):
    capability = struct.pack("<5I", 0x02000001, 1 << 13 | 0x80, 0, 0, 0)
    kept = {"security.capability": capability, "user.bytes": b"a\n\0\xff="}
    dropped = {"trusted.overlay.redirect": b"/etc", "user.overlay.opaque": b"y",
               "security.selinux": b"label", "com.apple.quarantine": b"1", "user.big": bytes(2000)}
    lower = tar(attributed("ping", kept | dropped), entry("same", kind="link", to="ping"),
                attributed("folder", {"user.old": b"1"}, kind="dir"), entry("plain"))
    upper = tar(attributed("folder", {"trusted.new": b""}, kind="dir"))
    result = carrel("image", "import", "app", layout_of(tmp_path / "oci", lower, upper))
    assert "1 extended attribute(s) were too large" in result.error
    image = Image(carrel, "app")
    assert image.attributes("ping") == image.attributes("same") == kept
    assert (image.attributes("folder"), image.attributes("plain")) == ({"trusted.new": b""}, {})


def test_shared_attributes_give_one_id_on_file_systems_that_list_in_other_orders(carrel, tmp_path):
    source = layout_of(tmp_path / "oci", tar(*(
        attributed(f"file{number}", {"user.n" + "n" * (number % 7): b"%d" % (number % 5) * 60})
        for number in range(200))))
    carrel("image", "import", "app", source)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
        carrel("image", "import", "app", source, env={"CARREL_HOME": home})
        rows = carrel("image", "ls", "--json", env={"CARREL_HOME": home}).json()
    assert listed(carrel, "app")["id"] in [row["id"] for row in rows if row["name"] == "app"]
    assert Image(carrel, "app").attributes("file8") == {"user.nn": b"3" * 60}


@pytest.mark.parametrize("packer", [None, "umoci", "tar"])
def test_extended_attributes_come_from_a_root_directory_and_from_real_tools(carrel, tmp_path,
                                                                            packer):
    root = source = tmp_path / "root"
    root.mkdir()
    shutil.copy("/bin/true", root)
    os.setxattr(root / "true", "user.origin", value := bytes(range(256)))
    if packer == "tar":
        tool("tar", "--xattrs", "-cf", source := tmp_path / "root.tar", "-C", root, ".")
    elif packer:
        tool("umoci", "init", "--layout", source := tmp_path / "oci")
        tool("umoci", "new", "--image", f"{source}:v1")
        tool("umoci", "insert", "--rootless", "--image", f"{source}:v1", root, "/")
    carrel("image", "import", "app", source)
    assert Image(carrel, "app").attributes("true") == {"user.origin": value}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("marks", ATTESTATION_MARKS, ids=lambda marks: "+".join(marks) or "none")
def test_an_attestation_that_comes_first_is_skipped(carrel, tmp_path, marks, nested):
    layout = Layout(tmp_path / "oci")
    entries = [layout.attestation() | marks, layout.image(tar(entry("which", b"real")))]
    layout.publish(*([layout.index(*entries)] if nested else entries))
    carrel("image", "import", "app", layout.folder)
    assert Image(carrel, "app").text("which") == "real"

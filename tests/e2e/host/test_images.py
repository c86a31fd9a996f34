"""Building, replacing and removing images, and who may see them."""

import os
import shutil

import pytest
from erofs_reader import Image
from harness import ASSETS, Carrel, wait_until
from harness.archives import entry, layout_of, tar
from harness.standin import StandIn

# These stand in for Debian's archive: mmdebstrap lays out a root, and notes what was wanted.
APT_GET = "echo deb file:/nowhere stable main"
APT_CACHE = r"printf 'Package: %s\nVersion: 1\n' git jq g++ sl"
MMDEBSTRAP = """
for word; do
    case $word in --include=*) wanted=${word#*=} ;; /*) root=$word ;; esac
done
case $wanted in *sl*) echo 'I: running'; echo 'E: the archive does not answer' >&2; exit 1 ;; esac
mkdir -p "$root/bin" "$root/etc" "$root/usr/share/doc" "$root/usr/share/ca-certificates/mozilla"
printf '#!/bin/sh\\necho sh' >"$root/bin/busybox" && chmod +x "$root/bin/busybox"
touch "$root/usr/share/ca-certificates/mozilla/one.crt"
echo "$wanted" >"$root/wanted"
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Two different image files."""
    folder = tmp_path_factory.mktemp("builds")
    with Carrel() as carrel:
        for name in "old", "new":
            source = layout_of(folder / f"{name}-oci", tar(entry(name)))
            carrel("image", "import", name, source)
            shutil.copy(carrel.home / f"tenants/default/images/{name}.erofs", folder / name)
    return folder / "old", folder / "new"


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        yield carrel


def own(carrel, *flags):
    return {row["name"]: row["id"] for row in carrel("image", "ls", "--json", *flags).json()
            if not row["shared"]}


def boot(carrel, image, *flags):
    return carrel.start("--image", image, "--memory", "64M", *flags)


def test_sessions_and_snapshots_pin_their_image(carrel, builds):
    def refusal():
        return carrel("image", "rm", "app", status=1).error

    for name in "app", "twin":
        carrel("image", "import", name, builds[0])
    session = boot(carrel, "app", "--name", "agent")
    assert "a running session" in refusal()
    session.command("suspend")
    assert "the suspended session 'agent'" in refusal()
    carrel("resume", session)
    session.command("snapshot create", "ready")
    session.command("stop", "--destroy")
    assert "the snapshot 'ready'" in refusal()
    carrel("image", "rm", "twin")
    carrel("snapshot", "rm", "ready")
    carrel("image", "rm", "app")
    assert own(carrel) == {}
    assert "no image 'app'" in refusal()
    assert "serves every tenant" in carrel("image", "rm", "base", status=1).error


def test_a_replaced_image_stays_for_as_long_as_it_is_needed(carrel, builds):
    carrel("image", "import", "app", builds[0])
    first = own(carrel)
    session = boot(carrel, "app")
    for build in builds[1], builds[0], builds[0], builds[1]:
        carrel("image", "import", "app", build)
    assert own(carrel).keys() == first.keys() and own(carrel) != first
    session.command("snapshot create", "ready")
    session.stop()
    carrel("image", "rm", "app")
    assert carrel("gc").text == ""
    carrel.start("--from", "ready").stop()
    carrel("snapshot", "rm", "ready")
    assert carrel("gc").text == "an old build of the image app"
    assert os.listdir(carrel.home / "tenants/default/images") == []


def test_an_image_that_hides_a_shared_one_strands_no_snapshot(carrel, builds):
    carrel.boot().command("snapshot create", "ready")
    carrel("image", "import", "base", builds[0])
    carrel.start("--from", "ready")


def test_a_tenant_has_no_other_tenants_image_but_under_a_pools_template(carrel, builds):
    for tenant, sharing in ("pool", "bridge"), ("member", "pool"), ("other", "bridge"):
        carrel("tenant", "create", tenant, "--sharing", sharing, "--uid", 0)
    carrel("image", "import", "app", builds[0], "--tenant", "pool")
    seed = boot(carrel, "app", "--tenant", "pool")
    seed.command("snapshot create", "ready")
    seed.stop()
    exported = carrel("snapshot", "export", "ready", "-", "--tenant", "pool").stdout
    for tenant in ["--tenant", "member"], ["--tenant", "other"]:
        assert own(carrel, *tenant) == {}
        assert "no image 'app'" in carrel("run", "--image", "app", *tenant, status=125).error
        assert "no image 'app'" in carrel("image", "rm", "app", *tenant, status=1).error
    carrel("snapshot", "import", "-", "copy", "--tenant", "other", input=exported)
    refused = carrel("run", "--from", "copy", "--tenant", "other", status=125)
    assert "no image 'app'" in refused.error

    member = carrel.start("--from", "ready", "--tenant", "member")
    member.command("snapshot create", "flat", "--flat")
    member.stop()
    carrel("snapshot", "rm", "ready", "--tenant", "pool")
    assert "tenant 'member': it is in use by the snapshot 'flat'" in carrel(
        "image", "rm", "app", "--tenant", "pool", status=1).error


def test_the_pool_goes_whole_or_not_at_all(carrel, builds):
    def removal_is_refused(cause):
        before = sorted((carrel.home / "tenants/pool").rglob("*"))
        assert cause in carrel("tenant", "rm", "pool", status=1).error
        assert sorted((carrel.home / "tenants/pool").rglob("*")) == before

    carrel("tenant", "create", "member", "--sharing", "pool", "--uid", 0)
    carrel("image", "import", "app", builds[0], "--tenant", "pool")
    seed = boot(carrel, "app", "--tenant", "pool")
    for name in "abc":
        seed.command("snapshot create", name, "--flat")
    seed.stop()
    carrel.start("--from", "a", "--tenant", "pool").command("suspend")
    wait_until(lambda: not carrel.processes(), "the pool has no running session")
    for name in "abc":
        member = carrel.start("--from", name, "--tenant", "member")
        removal_is_refused(f"snapshot '{name}': it is in use by a running session")
        member.command("snapshot create", f"over-{name}", "--flat")
        member.stop()
    cause = "image 'app': tenant 'member': it is in use by the snapshot 'over-"
    removal_is_refused(cause)
    carrel("image", "import", "app", builds[1], "--tenant", "pool")
    removal_is_refused(cause)
    carrel("tenant", "rm", "member")
    carrel("tenant", "rm", "pool")
    assert list(carrel.home.glob("tenants/*")) == []


@pytest.mark.parametrize("flags, program, arguments", [
    ([], "/entry", 2), (["--", "a"], "/entry", 2), (["--", "a", "b", "c"], "/entry", 4),
    (["--entrypoint", "/other"], "/other", 0), (["--entrypoint", "", "--", "a"], "a", 0)])
def test_a_command_follows_the_entry_point(carrel, entry_image, flags, program, arguments):
    """The stand-in runs nothing, and the log says what it was asked to."""
    carrel("run", "--image", entry_image, "--memory", "64M", "--name", "a", *flags, status=126)
    (record,) = (each for each in carrel("audit", "a", "--json").json_lines()
                 if each["event"] == "exec")
    assert (record["program"], record["arguments"]) == (program, arguments)


@pytest.fixture(scope="module")
def entry_image(tmp_path_factory):
    with Carrel() as carrel:
        config = {"Entrypoint": ["/entry", "--flag"], "Cmd": ["default"]}
        carrel("image", "import", "app", layout_of(carrel.folder / "oci", tar(), config=config))
        yield carrel.home / "tenants/default/images/app.erofs"


@pytest.fixture
def small_archive(tmp_path):
    """The environment in which builds use it."""
    for name, script in ("apt-get", APT_GET), ("apt-cache", APT_CACHE), ("mmdebstrap", MMDEBSTRAP):
        (tmp_path / name).write_text(f"#!/bin/sh -e\n{script}")
        (tmp_path / name).chmod(0o755)
    return {"PATH": f"{tmp_path}:{os.environ['PATH']}"}


def test_a_new_shared_build_holds_its_checksum(small_archive, tmp_path):
    with Carrel() as carrel:
        carrel.env |= small_archive | {"CARREL_ASSETS": str(tmp_path / "assets"),
                                       "CARREL_CACHE": str(tmp_path / "cache")}
        carrel("image", "build", "base")
        copy = shutil.copyfile(tmp_path / "assets/images/base.erofs", tmp_path / "copy")
        assert carrel("image", "verify", copy).text.endswith(": ok")


def test_build_adds_packages_to_a_tenants_own_image(small_archive):
    with Carrel() as carrel:
        carrel.env |= small_archive
        carrel("image", "build", "tools", "--package", "git,jq", "--package=g++", "--tenant", "a")
        wanted = set(Image(carrel, "tools", "a").text("wanted").split())
        assert {"curl", "git", "jq", "g++"} <= wanted and own(carrel) == {}
        for flags, status, cause in [
            (["--package", "sl"], 1, "the archive does not answer"),
            (["--package", "gi.t"], 1, "no package gi.t"), (["--package=-o"], 2, "'-o' cannot"),
            (["--package", "git", "--from", "../base"], 2, "--from"), ([], 2, "--package"),
        ]:
            result = carrel("image", "build", "tools", *flags, status=status)
            assert cause in result.stderr.decode().splitlines()[-1]


def test_build_makes_base_for_every_tenant(tmp_path):
    """From the cache, which tools/setup has filled."""
    with Carrel() as carrel:
        carrel.env["CARREL_ASSETS"] = str(tmp_path / "assets")
        assert "`carrel image build base`" in carrel("run", status=125).error
        carrel("image", "build", "base")
        (row,) = carrel("image", "ls", "--json", "--tenant", "any").json()
        assert row["shared"] and row["size"] == (ASSETS / "images/base.erofs").stat().st_size

"""The Python client's Tenant, with the real command and supervisor."""

import asyncio
import datetime
import json

import carrel as client
import pytest
from erofs_reader import Image
from fake_store import KEYS, S3
from test_images import small_archive  # noqa: F401

from harness import ASSETS, wait_until
from harness.archives import entry, layout_of, tar
from harness.peers import aim_client
from harness.standin import StandIn

SMALL = {"image": "base", "memory": "64M"}


@pytest.fixture
def host(monkeypatch):
    with StandIn() as carrel:
        aim_client(monkeypatch, carrel)
        yield carrel


@pytest.fixture
def tenant(host):
    return client.Tenant()


def is_recent(time):
    return abs(datetime.datetime.now(datetime.UTC) - time) < datetime.timedelta(hours=1)


def test_sessions_are_listed_for_their_own_tenant_in_any_state(host, tenant):
    host("tenant", "create", "acme", "--uid", 0)
    host.boot("--tenant", "acme", "--name", "theirs")
    with client.run(SMALL, name="top") as s:
        (fork,) = s.fork()
        fork.suspend()
        assert [(row.id, row.state, row.parent, row.read_only, row.memory)
                for row in tenant.sessions()] == [("top", "running", None, False, 64 << 20),
                                                  (fork.id, "suspended", "top", True, 64 << 20)]
    (host.home / f"tenants/default/sessions/{fork.id}/suspended.json").write_text("{")
    (damaged,) = tenant.sessions()
    assert (damaged.state, damaged.memory) == ("damaged", None) and damaged.error
    assert [row.id for row in asyncio.run(client.aio.Tenant("acme").sessions())] == ["theirs"]


def test_ended_ancestors_are_listed_on_request(host, tenant):
    with client.run(SMALL, name="top") as s:
        (middle,) = s.fork()
        (leaf,) = middle.fork()
        leaf.snapshot("found")
        assert leaf.promote(only=True) == [middle.id]
        wait_until(lambda: len(tenant.sessions()) == 2, "it has ended")
        assert [(row.id, row.state, row.ancestors) for row in tenant.sessions(all=True)] == [
            ("top", "running", []), (middle.id, "ended", None),
            (leaf.id, "running", [middle.id, "top"])]
    assert [row.session for row in tenant.snapshots()] == [leaf.id]


def test_gc_removes_what_a_crash_left_and_says_so(host, tenant):
    left = host.home / "tenants/default/sessions/lost"
    left.mkdir(parents=True)
    (line,) = tenant.gc()
    assert "lost" in line and not left.exists() and tenant.gc(audit_older_than="30d") == []
    with pytest.raises(client.BadRequest, match="unit"):
        tenant.gc(audit_older_than="30")


def test_snapshots_are_exported_imported_verified_and_removed(host, tenant, monkeypatch, tmp_path):
    folder = host.home / "tenants/default/snapshots"
    with client.run(SMALL) as s:
        s.snapshot("first")
    monkeypatch.chdir(tmp_path)
    tenant.export_snapshot("first", "-")
    tenant.import_snapshot("copy", tmp_path / "-")
    tenant.verify_snapshot("copy")
    with client.run(from_="copy") as s:
        s.snapshot("later")
        with pytest.raises(client.Error, match="in use"):
            tenant.remove_snapshot("copy")
    rows = {row.name: row for row in tenant.snapshots()}
    assert {name: (row.kind, row.image) for name, row in rows.items()} == {
        "first": ("template", "base"), "copy": ("template", "base"), "later": ("diff", "base")}
    assert is_recent(rows["later"].created)
    tenant.remove_snapshot("later")
    tenant.remove_snapshot("copy")
    assert [file.name for file in folder.iterdir()] == ["first"]

    (folder / "junk").write_bytes(b"junk")
    (junk,) = [row for row in tenant.snapshots() if row.kind == "unusable"]
    assert (junk.name, junk.created) == ("junk", None) and junk.error
    with pytest.raises(client.Error, match="junk"):
        tenant.verify_snapshot("junk")


def test_a_template_is_uploaded_and_replaces_another_only_on_request(host, tenant, serve,
                                                                     monkeypatch):
    bucket = S3()
    server = serve({"*": bucket})
    spec = host.write_spec({"store": {"url": f"http://127.0.0.1:{server.port}/bucket"}})
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    host("tenant", "create", "default", "--uid", 0)
    with client.run(SMALL) as s:
        s.snapshot("ready")
        tenant.upload_snapshot("ready", spec=spec)
        first = bucket.objects["default/names/ready"]
        tenant.remove_snapshot("ready")
        s.snapshot("ready", flat=True)
    with pytest.raises(client.Error, match="replace"):
        tenant.upload_snapshot("ready", spec=spec)
    tenant.upload_snapshot("ready", spec=spec, replace=True)
    assert bucket.objects["default/names/ready"] != first


def test_a_volume_is_removed_once_no_session_holds_it(host, tenant):
    with client.run(SMALL | {"volumes": [{"name": "data", "path": "/data", "size": "16M"}]}):
        assert [(row.name, row.size) for row in tenant.volumes()] == [("data", 16 << 20)]
        with pytest.raises(client.Error, match="data"):
            tenant.remove_volume("data")
    tenant.export_volume("data", host.folder / "data.ext4")
    assert (host.folder / "data.ext4").read_bytes()[1080:1082] == b"\x53\xef"  # ext4's magic
    tenant.remove_volume("data")
    assert tenant.volumes() == [] and not (host.home / "tenants/default/volumes/data").exists()


def test_an_image_is_imported_verified_and_removed(host, tenant, tmp_path):
    file = host.home / "tenants/default/images/mine.erofs"
    source = layout_of(tmp_path / "oci", tar(entry("hello", b"hi" * 5000)))
    with pytest.raises(client.Error, match="absent"):
        tenant.import_image("mine", source, ref="absent")
    with pytest.raises(client.BadRequest, match="--browser"):
        tenant.import_image("mine", ASSETS / "images/base.erofs", browser=True)
    tenant.import_image("mine", source)
    rows = {row.name: row for row in tenant.images()}
    assert (rows["mine"].size, rows["mine"].shared) == (file.stat().st_size, False)
    assert rows["base"].shared and tenant.verify_image("mine") is True
    file.chmod(0o600)
    file.write_bytes(file.read_bytes().replace(b"hello", b"jello"))
    with pytest.raises(client.Error, match="damaged"):
        tenant.verify_image("mine")
    tenant.remove_image("mine")
    assert not file.exists()


def test_an_image_is_built_with_its_packages(host, tenant, small_archive,  # noqa: F811
                                             monkeypatch, tmp_path):
    for name, value in (small_archive | {"CARREL_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    tenant.build_image("tools", packages=["git", "jq"], from_="base")
    wanted = Image(host, "tools").text("wanted")
    assert {"git", "jq"} <= set(wanted.split())
    with pytest.raises(client.Error, match="the archive does not answer"):
        tenant.build_image("other", packages=["sl"])


def test_the_audit_log_is_read_and_a_changed_or_shortened_one_is_refused(host, tenant):
    with client.run(SMALL, name="top") as s, s.fork() as (fork,):
        assert [verdict.state for verdict in tenant.verify_audit("top")] == ["running"]
    log = host.home / "tenants/default/audit/top.jsonl"
    lines = log.read_text().splitlines(keepends=True)
    records = tenant.audit("top")
    assert [record.hash for record in records] == [json.loads(line)["hash"] for line in lines]
    (forked,) = [record for record in records if record.event == "fork"]
    assert forked.details["child"] == fork.id and "seq" not in forked.details
    assert is_recent(forked.time)
    assert {record.session for record in tenant.audit("top", tree=True)} == {"top", fork.id}
    own, other = tenant.verify_audit("top", tree=True, head=records[-1].hash)
    assert own[:4] == ("top", "ended", len(lines), records[-1].hash) and other.session == fork.id
    with pytest.raises(client.Error, match="1" * 8):
        tenant.verify_audit("top", head="1" * 64)

    log.write_text("".join(lines[:-1]))
    with pytest.raises(client.Error, match="top"):
        tenant.verify_audit("top")
    log.write_text("".join(lines).replace(fork.id, "x" * len(fork.id)))
    with pytest.raises(client.Error, match=f"line {forked.seq}"):
        tenant.audit("top")


def test_a_name_is_never_taken_for_a_flag(tenant):
    for method in (tenant.remove_snapshot, tenant.verify_snapshot, tenant.remove_volume,
                   tenant.remove_image, tenant.build_image, tenant.audit):
        with pytest.raises(client.Error, match="'--help'"):
            method("--help")
    with pytest.raises(client.BadRequest, match="'--help'"):
        client.Tenant("--help").sessions()
    with pytest.raises(client.BadRequest, match="null"):
        tenant.audit("a\0b")

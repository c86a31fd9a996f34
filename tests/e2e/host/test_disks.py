"""Which disk a volume follows, and what keeps or removes its files. The guest is that of
versioned_vmm.py, whose disks each hold one number."""

import json
import os
import signal
import zlib

import pytest
from harness import RpcError, wait_until
from harness.disk_files import change_trailer, files_of, number_on, trailer_of
from harness.limits import limit
from life.tracer import TracedHost
from life.walker import family, is_alive
from store_fleet import Fleet

pytest_plugins = ["store_fleet"]

DATA = {"name": "data", "path": "/data", "size": "16M"}
WITH_VOLUME = {"volumes": [DATA]}


@pytest.fixture
def host():
    with TracedHost() as host:
        yield host


def tenant(host, name="default"):
    return host.home / "tenants" / name


def layers(host):
    return sorted(path.name for path in (tenant(host) / "layers").iterdir())


def write(session, number, how="sync"):
    with session.control() as control:
        for argv in ["set", str(number)], [how]:
            assert control.call("exec", argv=argv)["status"] == 0


def read(session):
    _, believed, on_disk = map(int, session.exec("get").text.split())
    assert believed == on_disk, "its memory has met another version of its disk"
    return on_disk


def volume(host, name="data"):
    return number_on(tenant(host), name)


def is_plain(host):
    return not (tenant(host) / "volumes/data").is_symlink()


def crash(session):
    processes = family(session.inspect()["pid"])
    os.kill(processes[0], signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, processes)), "its processes have ended")


def refused(host, *flags, spec=WITH_VOLUME):
    return host("run", "--detach", "--spec", host.write_spec(spec), *flags, status=125).error


def test_the_volume_follows_the_first_session_and_then_the_promoted_fork(host):
    first = host.boot(spec=WITH_VOLUME)
    write(first, 1)
    winner, loser = first.fork(2)
    for session, number in {first: 2, winner: 3, loser: 4}.items():
        write(session, number)
    assert (volume(host), read(first), read(winner), read(loser)) == (2, 2, 3, 4)
    winner.command("promote")
    assert [each.inspect()["disks"] for each in (first, winner)] == [
        [{"path": "/data", "size": 16 << 20, "volume": name}] for name in (None, "data")]
    write(first, 5)
    assert volume(host) == 3
    write(winner, 6)
    assert "held by a running session" in refused(host)
    winner.stop()
    later = host.boot(spec=WITH_VOLUME)
    assert (read(later), read(first)) == (6, 5)
    host("stop", later, first)
    assert is_plain(host) and volume(host) == 6 and layers(host) == []


def test_a_promotion_never_overwrites_what_another_session_has_written(host):
    first = host.boot(spec=WITH_VOLUME)
    early, late = first.fork(2)
    first.stop()
    write(early, 1)
    early.command("promote", "--keep-siblings")
    early.stop()
    other = host.boot(spec=WITH_VOLUME)
    write(other, 2)
    other.stop()
    assert "another session has used 'data'" in late.command("promote", status=1).error
    assert volume(host) == 2 and late.inspect()["read_only"]


def test_a_suspended_fork_keeps_a_copy_and_holds_no_volume(host):
    first = host.boot(spec=WITH_VOLUME)
    (fork,) = first.fork()
    write(fork, 1)
    write(first, 2)
    fork.command("suspend")
    first.stop()
    host("volume", "rm", "data")
    assert "has copies of its volumes" in host("run", "--detach", "--resume", fork).error
    assert read(fork) == 1
    fork.command("stop", "--destroy")
    assert host("volume", "ls", "--json").json() == [] and layers(host) == []


def test_a_promotion_takes_the_volume_from_a_suspended_parent(host):
    first = host.boot(spec=WITH_VOLUME)
    (fork,) = first.fork()
    write(first, 1)
    write(fork, 2)
    first.command("suspend")
    fork.command("promote")
    fork.stop()
    first.command("resume")
    assert read(first) == 1
    write(first, 3)
    first.command("stop", "--destroy")
    assert volume(host) == 2


def test_a_rollback_takes_the_volume_back_only_in_the_session_that_it_follows(host):
    first = host.boot(spec=WITH_VOLUME)
    write(first, 1)
    first.command("snapshot create", "one")
    write(first, 2)
    (fork,) = first.fork()
    fork.command("rollback", "one")
    assert (read(fork), volume(host)) == (1, 2)
    first.command("rollback", "one")
    assert (read(first), volume(host)) == (1, 1)

    host.boot().command("snapshot create", "bare")
    assert "has no disk at /data" in first.command("rollback", "bare", status=1).error
    write(first, 3)
    assert volume(host) == 3


@pytest.fixture
def saved(host):
    """A snapshot whose disk at /data holds 1, while the volume has moved on to 2."""
    seed = host.boot(spec=WITH_VOLUME)
    write(seed, 1)
    seed.command("snapshot create", "saved")
    write(seed, 2)
    seed.stop()
    return "saved"


def test_sessions_from_a_snapshot_get_copies_of_its_disks(host, saved):
    one, other = (host.start("--from", saved) for _ in range(2))
    write(one, 3)
    assert (read(one), read(other), volume(host)) == (3, 1, 2)
    assert host("snapshot", "ls", "--json").json()[0]["disks"] == ["/data"]


def test_a_snapshots_disk_starts_a_new_volume_and_never_replaces_an_old_one(host, saved):
    new = host.start("--from", saved, spec={"volumes": [DATA | {"name": "new"}]})
    assert read(new) == volume(host, "new") == 1
    assert read(host.start("--from", saved, spec=WITH_VOLUME)) == volume(host) == 2


def test_removing_the_last_snapshot_leaves_a_plain_volume(host, saved):
    assert not is_plain(host) and host("gc").text == ""
    host("volume", "export", "data", host.folder / "copy")
    host("snapshot", "rm", saved)
    assert is_plain(host) and volume(host) == 2 and layers(host) == []
    assert (host.folder / "copy").read_bytes() == (tenant(host) / "volumes/data").read_bytes()
    assert "exists" in host("volume", "export", "data", host.folder / "copy", status=1).error


def test_gc_removes_no_layer_while_a_snapshot_cannot_be_read(host, saved):
    path = tenant(host) / "snapshots" / saved
    whole, before = path.read_bytes(), layers(host)
    path.write_bytes(b"damaged")
    assert "snapshot 'saved'" in host("gc", status=1).error
    assert layers(host) == before
    path.write_bytes(whole)
    assert read(host.start("--from", saved)) == 1


def test_a_missing_layer_is_named(host, saved):
    base = files_of(tenant(host), tenant(host) / "volumes/data")[0]
    base.unlink()
    for said in [refused(host), refused(host, "--from", saved, spec={}),
                 host("snapshot", "verify", saved, status=1).error]:
        assert f"layers/{base.name}" in said
    host("volume", "rm", "data")


def test_an_export_carries_the_disk_and_cannot_name_one_that_is_here(host, saved):
    stream = host("snapshot", "export", saved, "-").stdout
    with TracedHost() as other:
        other("snapshot", "import", "-", "copy", input=stream)
        assert read(other.start("--from", "copy")) == 1
    plain = zlib.decompress(stream)
    end_of_pages = plain.index(b"\xff\xff\xff\x7f\0\0\0\0") + 8
    assert "names 1 disk(s), and has 0" in host(
        "snapshot", "import", "-", "thief", input=zlib.compress(plain[:end_of_pages]),
        status=1).error


def test_a_pools_template_lends_its_disk_and_never_sees_a_change(host):
    host("tenant", "create", "pool", "--uid", 0)
    host("tenant", "create", "guest", "--uid", 0, "--sharing", "pool")
    seed = host.boot(spec={"tenant": "pool", "root_disk": "16M"})
    write(seed, 1)
    seed.command("snapshot create", "shared")
    seed.stop()
    for number in 2, 3:
        session = host.start("--from", "shared", spec={"tenant": "guest"})
        assert read(session) == 1
        write(session, number)
        session.command("suspend")
        session.command("resume")
        assert read(session) == number
        session.command("stop", "--destroy")
    assert list((tenant(host, "guest") / "layers").iterdir()) == []


def test_layers_of_forks_that_have_ended_are_merged_under_a_running_guest(host):
    first = host.boot(spec=WITH_VOLUME)
    for number in range(1, 9):
        write(first, number)
        first.fork()[0].stop()
    vmm = first.inspect()["vmm_pid"]

    def open_layers():
        return sum("/layers/" in os.path.realpath(f"/proc/{vmm}/fd/{fd}")
                   for fd in os.listdir(f"/proc/{vmm}/fd"))

    wait_until(lambda: len(layers(host)) == open_layers() == 2, "it has a base and a top")
    assert read(first) == volume(host) == 8


def test_a_vmm_can_write_only_to_its_own_top_layer(host):
    first = host.boot(spec=WITH_VOLUME)
    (fork,) = first.fork()
    first.command("snapshot create", "taken")
    for session, count in (first, 3), (fork, 2):
        folder = f"/proc/{session.inspect()['vmm_pid']}/fd"
        modes = [os.lstat(f"{folder}/{fd}").st_mode & 0o200 for fd in os.listdir(folder)
                 if "/layers/" in os.path.realpath(f"{folder}/{fd}")]
        assert sorted(modes) == [0] * (count - 1) + [0o200]


@pytest.mark.parametrize("rebooted, how, found", [
    (False, "write", 3), (True, "write", 1), (True, "sync", 3)])
def test_after_a_power_loss_a_volume_is_at_its_last_flush(host, rebooted, how, found):
    first = host.boot(spec=WITH_VOLUME)
    write(first, 1)
    first.fork()
    write(first, 2, "write")
    first.fork()
    write(first, 3, how)
    crash(first)
    for path in files_of(tenant(host), tenant(host) / "volumes/data")[1:] if rebooted else []:
        with open(path, "r+b") as file:
            assert trailer_of(file.fileno()).boot.strip(b"\0")
            change_trailer(file.fileno(), boot=b"an earlier boot")
    assert read(host.boot(spec=WITH_VOLUME)) == found


def test_a_crash_goes_back_to_the_saved_root_with_the_saved_memory(host):
    session = host.boot(spec={"root_disk": "16M", "name": "kept", "on_exit": "suspend"})
    write(session, 1)
    session.stop()
    session.command("resume")
    write(session, 2)
    crash(session)
    assert "the disk layer" in host("gc").text
    session.command("resume")
    assert read(session) == 1


def test_a_root_disk_cannot_be_changed_in_a_snapshot(host):
    host.boot("--root-disk", "32M").command("snapshot create", "rooted")
    host.boot().command("snapshot create", "bare")
    assert "has a root_disk of 32" in refused(host, "--from", "rooted", spec={"root_disk": "64M"})
    assert "has no root_disk" in refused(host, "--from", "bare", spec={"root_disk": "64M"})
    host.start("--from", "rooted", "--root-disk", "32 MiB")


def test_a_ceiling_counts_all_that_each_fork_may_write(host):
    host("tenant", "create", "default", "--uid", 0, "--ceiling", host.write_spec({"disk": "250M"}))
    first = host.boot(spec={"volumes": [DATA | {"size": "64M"}]})
    forks = first.fork(2)
    assert "ceiling" in first.command("fork", status=1).error
    forks[0].command("promote")
    wait_until(lambda: first.command("fork", status=None).status == 0, "the sibling has ended")
    assert "ceiling" in first.command("fork", status=1).error


def test_a_disk_at_its_deepest_refuses_a_fork_and_can_still_be_suspended(host):
    first = host.boot(spec={"root_disk": "16M"})
    first.command("snapshot create", "deep")
    first.stop()
    path = tenant(host) / "snapshots/deep"
    (top,) = [tenant(host) / "layers" / name for name in layers(host)]
    below = top.rename(top.with_name("0"))
    for number in range(1, depth := limit("DISKS_MAX_DEPTH") - 1):
        layer = top if number == depth - 1 else top.with_name(str(number))
        with open(layer, "wb") as file:
            file.seek((16 << 20) + 1024)
            file.write(b"CARRELDL\1\0\0\0\2\0\0\0" + (16 << 20).to_bytes(8, "little")
                       + below.name.encode().ljust(56, b"\0"))
        os.link(below, host.folder / below.name)  # A second name keeps it from being merged.
        below = layer
    session = host.start("--from", path.name)
    with session.control() as control, pytest.raises(RpcError, match="remove some of its snap"):
        control.call("fork")
    write(session, 1)
    session.command("suspend")
    session.command("resume")
    assert read(session) == 1


def test_every_disk_travels_through_the_store(object_store):
    with TracedHost() as a, TracedHost() as b:
        fleet = Fleet([a, b], f"http://127.0.0.1:{object_store.port}/fleet/disks",
                      object_store.environment)
        seed = a.boot("--root-disk", "16M")
        write(seed, 1)
        seed.command("snapshot create", "ready")
        first = fleet.start(a, "--from", "ready", **WITH_VOLUME)
        write(first, 2)
        (fork,) = first.fork()
        write(fork, 3)
        fork.command("suspend")
        write(first, 4)
        first.stop()

        assert read(b.start("--resume", fork, spec={"store": fleet.store})) == 3
        assert b("volume", "ls", "--json").json() == []
        assert read(fleet.start(b, "--from", "ready", **WITH_VOLUME)) == volume(b) == 4
        assert read(b.start("--from", "ready")) == 1
        stub = json.loads((tenant(a) / "sessions/agent/suspended.json").read_text())
        assert stub["disks"] == [{"path": "/"}, {"path": "/data", "volume": "data"}]

"""A tree's shape after its sessions end: `ls --all`, a snapshot's session and `promote --only`."""

import json

import pytest
from harness import wait_until
from harness.rpc import RpcError
from harness.standin import StandIn


@pytest.fixture
def host():
    with StandIn() as carrel:
        yield carrel


def rows(host, *flags):
    return [(row["id"], row["state"], row["parent"]) for row in host("ls", "--json", *flags).json()]


def wait_for_survivors(host, *sessions):
    wanted = {session.id for session in sessions}
    wait_until(lambda: {id for id, _, _ in rows(host)} == wanted, "the others have ended")


def test_ls_all_has_the_ended_ancestors_of_what_is_alive_and_no_other_ended_session(host):
    root = host.boot("--name", "root")
    kept, pruned = root.fork(2)
    (middle,) = kept.fork()
    left, right = middle.fork(2)
    host("stop", root, pruned, middle)
    assert [id for id, _, _ in rows(host)] == [kept.id, left.id, right.id]
    assert rows(host, "--all") == [
        ("root", "ended", None), (kept.id, "running", "root"), (middle.id, "ended", kept.id),
        (left.id, "running", middle.id), (right.id, "running", middle.id)]
    lines = host("ls", "--all").text.splitlines()
    assert lines[1].split() == ["root", "ended", *"-----"]
    assert lines[3].startswith(f"   └─ {middle.id}") and lines[5].startswith(f"      └─ {right.id}")
    host("stop", kept, left, right)
    assert rows(host, "--all") == []


def test_ancestors_outlast_the_supervisor_and_pass_to_later_forks(host):
    root = host.boot("--name", "root")
    (middle,) = root.fork()
    (leaf,) = middle.fork()
    leaf.command("suspend")
    host("stop", root, middle)
    assert rows(host, "--all") == [("root", "ended", None), (middle.id, "ended", "root"),
                                   (leaf.id, "suspended", middle.id)]
    leaf.command("resume")
    assert leaf.fork()[0].inspect()["ancestors"] == [leaf.id, middle.id, "root"]


@pytest.mark.parametrize("saved, known", [
    (None, ["root"]), (["root", "top", "\x1b[2J", "more"], ["root", "top"]),
    (["root", *(f"a{n}" for n in range(2000))], ["root", *(f"a{n}" for n in range(1023))])])
def test_a_record_gives_only_as_many_ancestors_as_are_sound(host, saved, known):
    (fork,) = host.boot("--name", "root").fork()
    fork.command("suspend")
    record = host.home / f"tenants/default/sessions/{fork.id}/suspended.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"ancestors": saved}))
    assert fork.inspect()["ancestors"] == known
    fork.command("resume")
    assert fork.fork()[0].inspect()["ancestors"] == [fork.id, *known][:1024]


def test_a_snapshot_names_its_session_after_that_has_ended_and_in_an_export(host):
    root = host.boot("--name", "root")
    (fork,) = root.fork()
    root.command("snapshot create", "first")
    fork.command("snapshot create", "second")
    host("stop", root, fork)
    host("snapshot", "import", "-", "copy", input=host("snapshot", "export", "second", "-").stdout)
    assert {row["name"]: row["session"] for row in host("snapshot", "ls", "--json").json()} == {
        "first": "root", "second": fork.id, "copy": fork.id}
    assert fork.id in host("snapshot", "ls").text


def test_promote_only_ends_every_other_fork_of_its_own_tree(host):
    root, stranger = host.boot(), host.boot()
    (strangers_fork,) = stranger.fork()
    parent, uncle = root.fork(2)
    uncle.fork()
    winner, _ = parent.fork(2)
    winner.fork()
    assert "not both" in winner.command("promote", "--only", "--keep-siblings", status=2).error
    with winner.control() as control, pytest.raises(RpcError, match="not both"):
        control.call("promote", only=True, keep_siblings=True)
    winner.command("promote", "--only")
    wait_for_survivors(host, root, winner, stranger, strangers_fork)
    assert not winner.inspect()["read_only"]


def test_a_planners_promote_only_ends_nothing_beyond_its_own_forks(host):
    root = host.boot(spec={"agent_forks": 8})
    planner, other = root.fork(2, "--writable")
    middle, beside = planner.fork(2)
    (winner,) = middle.fork()
    with planner.agent() as agent:
        ended = agent.call("promote", id=winner.id, only=True)["ended"]
    assert ended == [middle.id, beside.id]
    wait_for_survivors(host, root, planner, other, winner)

"""`carrel audit`, on logs that the real supervisor wrote."""

import hashlib
import json

import pytest
from harness import wait_until
from harness.standin import StandIn


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        yield carrel


@pytest.fixture
def ended(carrel):
    """The log of the session "job" of tenant "acme", which forked, and has ended."""
    session = carrel.boot("--name", "job", "--tenant", "acme")
    child, = session.fork()
    child.fork()[0].stop()
    child.stop()
    session.stop()
    wait_until(lambda: not carrel.processes(), "the tree has ended")
    return carrel.home / "tenants" / "acme" / "audit" / "job.jsonl"


def audit(carrel, *flags, **options):
    return carrel("audit", "job", "--tenant", "acme", *flags, **options)


def test_the_chain_can_be_checked_from_the_manual_alone(carrel, ended):
    previous = "0" * 64
    lines = audit(carrel, "--json").stdout.splitlines()
    assert lines == ended.read_bytes().splitlines()
    for seq, line in enumerate(lines, 1):
        record = json.loads(line)
        assert (record["seq"], record["prev"]) == (seq, previous)
        assert (record["session"], record["tenant"]) == ("job", "acme")
        previous = hashlib.sha256(line.rpartition(b',"hash":')[0]).hexdigest()
        assert record["hash"] == previous
    assert audit(carrel, "--verify").text == f"job: ok, 3 records, head {previous}"


def test_a_tree_is_one_story_and_a_missing_log_shows(carrel, ended):
    story = [line.split() for line in audit(carrel, "--tree").text.splitlines()]
    assert [line[2] for line in story] == ["start", "fork"] * 2 + ["start"] + ["end"] * 3
    assert len(audit(carrel, "--tree", "--verify", "--json").json_lines()) == 3
    grandchild = story[4][1]
    ended.with_name(f"{grandchild}.jsonl").unlink()
    assert grandchild in audit(carrel, "--tree", "--verify", status=1).error


@pytest.mark.parametrize("tamper, cause", [
    (lambda a, b, c: [a, b.replace(b"false", b"true"), c], "line 2: the record was changed"),
    (lambda a, b, c: [a, c], "line 2: record 3 stands where record 2 should"),
    (lambda a, b, c: [b, a, c], "line 1: record 2 stands"),
    (lambda a, b, c: [a, b"\x1b[2J" * 50000 + b"\n", b, c], "line 2: the record was changed"),
    (lambda *lines: [line.replace(b"\n", b"\r\n") for line in lines], "CRLF"),
], ids=["changed", "removed", "reordered", "inserted", "crlf"])
def test_tampering_is_named_and_the_rest_still_shown(carrel, ended, tamper, cause):
    ended.write_bytes(b"".join(tamper(*ended.read_bytes().splitlines(keepends=True))))
    assert cause in audit(carrel, "--verify", status=1).error
    shown = audit(carrel, status=1).text
    assert "job  end" in shown and "\x1b" not in shown


def test_a_kept_head_shows_a_cut_off_tail(carrel, ended):
    head = audit(carrel, "--verify", "--json").json()["head"]
    audit(carrel, "--head", head)
    ended.write_bytes(b"".join(ended.read_bytes().splitlines(keepends=True)[:-1]))
    audit(carrel, "--verify")
    assert "cut short" in audit(carrel, "--head", head, status=1).error


def test_a_name_used_again_continues_its_chain(carrel, ended):
    session = carrel.boot("--name", "job", "--tenant", "acme")
    result = audit(carrel, "--verify", "--json").json()
    assert (result["records"], result["head"]) == (4, session.inspect()["audit_head"])


def test_an_action_that_cannot_be_recorded_does_not_happen(carrel):
    session = carrel.boot()
    (carrel.home / "tenants" / "default" / "audit" / f"{session}.jsonl").unlink()
    assert "audit log" in session.command("fork", status=1).error
    assert [entry["id"] for entry in carrel("ls", "--json").json()] == [session.id]


def test_bad_input_gets_one_line(carrel, ended):
    assert "no audit log" in carrel("audit", "job", status=1).error
    assert "no audit log" in carrel("audit", "other", "--tenant", "acme", status=1).error
    assert "session" in carrel("audit", "../../acme/audit/job", status=2).error
    assert "64 hexadecimal" in audit(carrel, "--head", "abc", status=2).error

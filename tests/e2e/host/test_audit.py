"""`carrel audit`, on logs that the real supervisor wrote."""

import hashlib
import json
import os
import signal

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


def test_a_trees_logs_are_merged_and_a_missing_one_is_named(carrel, ended):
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


def rewrite(log, content, in_place):
    """A new file in the log's place lacks the count that the old one had."""
    if not in_place:
        log.unlink()
    log.write_bytes(content)


both_ways = pytest.mark.parametrize("in_place", [True, False], ids=["truncated", "replaced"])


@both_ways
def test_a_log_that_has_lost_its_end_does_not_verify(carrel, ended, in_place):
    whole = ended.read_bytes()
    first, second, _ = whole.splitlines(keepends=True)
    for rest in [first + second, first, whole[:-2], whole[:-200]]:
        rewrite(ended, rest, in_place)
        refusal = audit(carrel, "--verify", status=1)
        assert "cut short" in refusal.error and not refusal.stdout
    rewrite(ended, whole, in_place)
    assert audit(carrel, "--verify", "--json").json()["state"] == "ended"


@both_ways
def test_a_forks_log_that_has_lost_its_end_fails_the_tree(carrel, ended, in_place):
    fork = next(log for log in ended.parent.iterdir() if log != ended)
    rewrite(fork, fork.read_bytes().splitlines(keepends=True)[0], in_place)
    assert fork.stem in audit(carrel, "--tree", "--verify", status=1).error


def test_a_cut_back_to_an_earlier_end_is_found(carrel, ended):
    first_run = ended.read_bytes()
    carrel.boot("--name", "job", "--tenant", "acme").stop()
    head = audit(carrel, "--verify", "--json").json()["head"]
    audit(carrel, "--head", head)
    rewrite(ended, first_run, in_place=True)
    assert "3 of its 5 records" in audit(carrel, "--verify", status=1).error
    rewrite(ended, first_run, in_place=False)
    assert "cut short" in audit(carrel, "--head", head, status=1).error


def test_a_later_run_does_not_hide_a_cut(carrel, ended):
    rewrite(ended, ended.read_bytes().splitlines(keepends=True)[0], in_place=True)
    carrel.boot("--name", "job", "--tenant", "acme").stop()
    assert "line 2: the log had been cut short" in audit(carrel, "--verify", status=1).error
    assert "audit.lost records=2" in audit(carrel).text


@both_ways
def test_a_running_sessions_log_cannot_be_cut_unseen(carrel, in_place):
    session = carrel.boot("--name", "job", "--tenant", "acme")
    session.fork()
    log = carrel.home / "tenants/acme/audit/job.jsonl"
    rewrite(log, log.read_bytes().splitlines(keepends=True)[0], in_place)
    assert "cut short" in audit(carrel, "--verify", status=1).error


def test_a_log_with_no_end_says_why(carrel):
    def verdict():
        return audit(carrel, "--verify", "--json").json()["state"], audit(carrel, "--verify").text

    session = carrel.boot("--name", "job", "--tenant", "acme")
    state, text = verdict()
    assert state == "running" and "ok so far" in text
    session.command("suspend")
    state, text = verdict()
    assert state == "suspended" and "suspended" in text
    session.command("resume")
    for pid in carrel.processes():
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not carrel.processes() and verdict()[0] == "crashed", "it is gone")
    assert verdict()[1].startswith("job: unfinished") and "nothing shows" not in verdict()[1]

    log = carrel.home / "tenants/acme/audit/job.jsonl"
    whole = log.read_bytes()
    rewrite(log, whole[:whole.rindex(b"\n", 0, -1) + 1], in_place=True)
    assert "cut short" in audit(carrel, "--verify", status=1).error
    rewrite(log, whole, in_place=False)  # As an earlier release left it.
    assert verdict()[0] == "crashed" and "cannot be told whether" in verdict()[1]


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

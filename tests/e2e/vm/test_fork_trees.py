"""Forks of real guests: chains, fan-out, promotion and limits."""

import os
import signal
import time

import pytest
from harness import Session, wait_until
from survival import Life, children_of, replace_by_fork, states, supervisor_of, wait_for_end

RANDOM = "exec od -An -tx1 -N16 /dev/urandom"


@pytest.mark.parametrize("cpus", [1, 2])
def test_chain_of_20_forks_keeps_a_file_and_a_process(carrel, base_template, cpus):
    session = carrel.restore(base_template) if cpus == 1 else carrel.start("--cpus", cpus)
    life = Life.start(session)
    assert life.signs.split()[1] == str(cpus)
    for _ in range(20):
        session = replace_by_fork(session)
        life.check(session)


@pytest.mark.slow
def test_100_forks_all_answer_each_with_its_own_random_bytes(session):
    session.sh(RANDOM)
    forks = session.fork(100, timeout=120)
    assert len({fork.id for fork in forks}) == 100
    answers = [each.sh(RANDOM) for each in [session, *forks]]
    assert {len(answer.split()) for answer in answers} == {16}
    assert len(set(answers)) == 101


def test_no_session_sees_the_writes_of_another(session):
    session.sh("echo before >/tmp/note")
    first, second = session.fork(2)
    first.sh("echo first >>/tmp/note")
    (grandchild,) = first.fork()
    family = {"parent": session, "second": second, "grandchild": grandchild, "again": first}
    for word, member in family.items():
        member.sh(f"echo {word} >>/tmp/note")
    assert [member.sh("cat /tmp/note").split() for member in family.values()] == [
        ["before", "parent"], ["before", "second"], ["before", "first", "grandchild"],
        ["before", "first", "again"]]


def test_ls_shows_the_tree_and_stop_spares_the_forks(carrel, session):
    first, second = session.fork(2)
    (grandchild,) = first.fork()
    assert {row["id"]: row["parent"] for row in carrel("ls", "--json").json()} == {
        session.id: None, first.id: session.id, second.id: session.id, grandchild.id: first.id}
    lines = carrel("ls").text.splitlines()[1:]
    indents = [line.index(member.id)
               for line, member in zip(lines, [session, first, grandchild, second], strict=True)]
    assert indents[0] < indents[1] == indents[3] < indents[2]

    supervisor = supervisor_of(session)
    carrel("stop", session, first)
    assert [member.sh("echo alive") for member in (second, grandchild)] == ["alive"] * 2
    carrel("stop", second, grandchild)
    wait_for_end([supervisor])
    assert states(carrel) == {}


def test_paused_fork_stands_still_until_it_is_resumed_and_then_has_the_time(session):
    (fork,) = session.fork(1, "--paused")
    assert fork.inspect()["state"] == "paused"
    time.sleep(3)  # The clock that the fork inherited is now wrong by more than `date` rounds.
    assert fork.inspect()["state"] == "paused"
    fork.command("resume")
    before = int(time.time())
    assert before - 1 <= int(fork.sh("exec date +%s")) <= time.time() + 1
    assert fork.inspect()["state"] == "running"


def test_promote_ends_the_siblings_unless_told_to_keep_them(carrel, session):
    first, second, third = session.fork(3, "--read-only")
    first.command("promote", "--keep-siblings")
    assert [fork.inspect()["read_only"] for fork in (first, second, third)] == [False, True, True]
    second.command("promote")
    wait_until(lambda: set(states(carrel)) == {session.id, second.id}, "the siblings have ended")
    assert second.sh("echo chosen") == "chosen"


def test_a_guest_knows_its_session_after_each_kind_of_copy(carrel, session):
    def check(copy):
        assert copy.exec("cat", "/run/carrel/session").stdout == f"{copy.id}\n".encode()

    (fork,) = session.fork()
    check(fork)
    check(session)
    fork.command("snapshot create", "of-fork")
    check(carrel.start("--from", "of-fork", "--name", "n" * 40))
    session.command("rollback", "of-fork")
    check(session)
    fork.sh("echo other >/run/carrel/session")
    fork.command("suspend")
    fork.command("resume")
    check(fork)


def test_max_forks_refuses_the_whole_request_and_stop_makes_room(carrel, base_template):
    session = carrel.restore(base_template, spec={"max_forks": 3})
    assert "max_forks" in session.command("fork", "--count", 4, status=1).error
    assert list(states(carrel)) == [session.id]
    first, second = session.fork(2)
    assert "max_forks" in first.command("fork", "--count", 2, status=1).error
    second.stop()
    assert first.fork()[0].sh("echo room") == "room"


def test_output_of_a_command_goes_on_through_forks(carrel, base_template):
    script = "seq 60000; until [ -e /tmp/go ]; do sleep 0.1; done; seq 60001 70000; exit 3"
    run = carrel.spawn("run", "--from", carrel.add_template(base_template), "--name", "job", "--",
                       "sh", "-c", script, bufsize=0)
    output = run.stdout.read(1000)
    session = Session(carrel, "job")
    for _ in range(3):
        session.fork()[0].stop()
        output += run.stdout.read(30000)
    session.sh("touch /tmp/go")
    assert (output + run.stdout.read()).split() == [b"%d" % n for n in range(1, 70001)]
    assert run.wait() == 3


def test_no_process_outlives_kill_9_of_the_supervisor(carrel, base_template, serve):
    site = serve({"/": "hello"})
    session = carrel.restore(base_template, spec={"egress": [site.egress()]})
    (fork,) = session.fork()
    fork.fork(1, "--paused")
    assert fork.sh(f"curl -sS {site.origin}/") == "hello"
    supervisor = supervisor_of(session)
    helpers = children_of(supervisor)
    assert len(children_of(supervisor, "carrel-vmm")) == 3 < len(helpers)
    os.kill(supervisor, signal.SIGKILL)
    wait_for_end(helpers)
    assert states(carrel) == {}

"""A sealed session whose whole guest is hostile, over a stand-in for the VM."""

import json
import os
import signal

import pytest
from harness import RpcError, Session, hostile_guest, sealed, wait_until
from harness.standin import PAGE_PORT, StandIn

SPEC = {"disclosure": "sealed", "qmodel": {"kind": "guest", "timeout": "2s"}}
VERBS = {
    "open": {"url": "http://site.test/"}, "back": {}, "reload": {}, "tabs": {}, "view": {},
    "wait": {}, "downloads": {}, "click": {"selector": "a"}, "hover": {"selector": "a"},
    "press": {"key": "Enter"}, "type": {"selector": "a", "text": "x"},
    "fill": {"selector": "a", "text": "x"}, "select": {"selector": "a", "option": "x"},
    "show": {"handles": [1, 2]}, "handoff": {"timeout": "1ms"},
}


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, hostile_guest.serve_page)
        carrel.listen(hostile_guest.ANSWERER_PORT, hostile_guest.serve_answers)
        yield carrel


def remaining(session):
    return session.command("budget", "--json").json()["remaining"]


def test_only_typed_answers_come_out(carrel):
    session = carrel.boot(spec=SPEC)
    with session.agent() as agent:
        sealed.try_every_reply(agent)
        sealed.try_every_page_trick(agent)
        sealed.assert_nothing_leaked(agent)
    assert hostile_guest.MARKER not in session.command("audit", "--json").text


def test_every_page_verb_gives_fixed_words_and_is_charged(carrel):
    with carrel.boot(spec=SPEC).agent() as agent:
        left = agent.call("budget")["remaining"]
        for verb, params in VERBS.items():
            for _ in hostile_guest.PAGE_TRICKS:
                assert agent.call(f"page.{verb}", **params)["status"] != "over_budget"
                before, left = left, agent.call("budget")["remaining"]
                assert left < before, verb
        sealed.assert_nothing_leaked(agent)


def test_a_silent_page_gives_a_status_and_is_charged(carrel):
    session = carrel.boot(spec=SPEC)
    with session.agent() as agent:
        waited = agent.call("page.wait", selector="silence", timeout="100ms")
        assert waited in ({"status": "timeout"}, {"status": "unavailable"})
        left = remaining(session)
        assert left < 65536
        call = agent.send("ask", schema=sealed.RATING, question="free text", selector="silence")
        wait_until(lambda: remaining(session) < left, "the question has been paid for")
        session.stop()
        assert agent.result(call) == {"status": "unavailable"}


def test_past_the_budget_the_guest_has_no_say(carrel):
    with carrel.boot(spec=SPEC | {"budget_bits": 40}).agent() as agent:
        sealed.spend_all(agent)
        for verb, params in VERBS.items():
            assert agent.call(f"page.{verb}", **params) == {"status": "over_budget"}
        for trick in hostile_guest.PAGE_TRICKS:
            assert sealed.ask(agent, each=trick) == {"status": "over_budget"}


def test_how_many_regions_there_are_is_paid_for(carrel):
    with carrel.boot(spec=SPEC).agent() as agent:
        assert len(sealed.ask(agent, each="several regions")["answers"]) == 3
        assert agent.call("budget")["spent"] == pytest.approx(10.9708 + 3 * sealed.RATING_BITS,
                                                              1e-4)


def test_fork_rollback_and_resume_add_no_bits(carrel):
    session = carrel.boot(spec=SPEC | {"budget_bits": 40})
    session.command("snapshot create", "unspent")
    early, late = session.fork(2)
    late.command("suspend")
    with early.agent() as agent:
        sealed.spend_all(agent)
    left = remaining(session)
    assert left < sealed.RATING_BITS

    session.command("rollback", "unspent")
    (newer,) = session.fork()
    late.command("resume")  # In a supervisor of its own, beside the first.
    for each in [session, newer, late]:
        assert remaining(each) == left
        with each.agent() as agent:
            assert sealed.ask(agent) == {"status": "over_budget"}

    for each in [session, early, newer]:
        each.stop()
    late.command("suspend")
    late.command("resume")
    assert remaining(late) == left


def test_a_crash_refunds_nothing(carrel):
    session = carrel.boot(spec=SPEC | {"budget_bits": 40})
    (sleeper,) = session.fork()
    sleeper.command("suspend")
    with session.agent() as agent:
        agent.send("ask", schema=sealed.RATING, question="silence", selector="a region")
        wait_until(lambda: remaining(session) < 40, "the question has been paid for")
        for pid in carrel.processes():
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not carrel.processes(), "the supervisor has gone")
    carrel("gc")
    sleeper.command("resume")
    assert remaining(sleeper) == pytest.approx(40 - sealed.RATING_BITS)


def test_an_agent_forks_only_where_the_spec_allows(carrel):
    with carrel.boot(spec=SPEC).agent() as agent:
        for method in ["fork", "promote", "stop", "exec", "reveal", "rollback", "inspect"]:
            with pytest.raises(RpcError):
                agent.call(method)


def test_an_agent_stays_within_its_own_forks_and_their_one_budget(carrel):
    root = carrel.boot(spec=SPEC | {"agent_forks": 2, "budget_bits": 60})
    with root.agent() as agent:
        first, second = agent.call("fork", count=2)["ids"]
        with pytest.raises(RpcError):
            agent.call("fork")
        with Session(carrel, first).agent() as child:
            for method in ["stop", "budget", "ask"]:
                for other in [root.id, second]:
                    with pytest.raises(RpcError, match="no such session"):
                        child.call(method, session=other)
            sealed.spend_all(child)
        assert sealed.ask(agent, selector="a region", session=second) == {"status": "over_budget"}
        agent.call("stop", session=second)
    assert second not in json.dumps(carrel("ls", "--json").json())

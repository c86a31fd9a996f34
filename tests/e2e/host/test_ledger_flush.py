"""An answer leaves only once its debit is on the disk, and the tree does not wait for that."""

import json
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import RpcError, scaled, wait_until
from harness.faults import traced
from harness.scripted_page import ScriptedPage
from harness.standin import PAGE_PORT, StandIn
from harness.usage import set_soft_limit

STARS = {"type": "int", "min": 1, "max": 5}


@pytest.fixture
def session():
    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, ScriptedPage({".review": "4 out of 5 stars"}))
        session = carrel.start()
        assert stars(session) == 4  # The first debit makes the file.
        yield session


def stars(session):
    return session.ask(STARS, "How many stars?", selector=".review")["value"]


def flushes(session, fault, log):
    """Until it ends, each fdatasync of the supervisor's has that fault."""
    return traced(session.inspect()["pid"], log, "-f", "-e", "trace=fdatasync", "-e",
                  f"inject=fdatasync:{fault}")


def wait_for_the_model(*sessions):
    wait_until(lambda: all('"answer"' in each.command("audit", "--json").text for each in sessions),
               "each question has been to the model")


def test_a_slow_disk_holds_back_answers_and_nothing_else(session, tmp_path):
    forks = session.fork(4)
    one = session.inspect()["budget"]["spent"]
    with ThreadPoolExecutor(len(forks)) as pool:
        with flushes(session, f"delay_enter={scaled(60):.0f}s", tmp_path / "log"):
            asked = [pool.submit(stars, fork) for fork in forks]
            wait_for_the_model(*forks)
            assert session.inspect()["budget"]["spent"] == pytest.approx(5 * one)
            assert not any(each.done() for each in asked)
        assert [each.result() for each in asked] == [4] * len(forks)


def test_an_answer_whose_debit_cannot_be_flushed_is_not_given(session, tmp_path):
    with flushes(session, "error=EIO", tmp_path / "log"), session.agent() as planner:
        with pytest.raises(RpcError, match="unavailable"):
            planner.call("ask", schema=STARS, question="How many stars?", selector=".review")
    assert "cannot flush: Input/output error" in session.command("logs").text
    assert stars(session) == 4


def test_the_operator_is_told_why_an_answer_is_not_given(session, tmp_path):
    with flushes(session, "error=EIO", tmp_path / "log"):
        told = session.command("ask", "--schema", json.dumps(STARS), "--selector", ".review",
                               "How many stars?", status=1)
    assert "cannot flush: Input/output error" in told.error


def test_a_session_ends_while_another_waits_for_the_disk(session, tmp_path):
    asking, ending = session.fork(2)
    with ThreadPoolExecutor(2) as pool:
        with flushes(session, f"delay_enter={scaled(60):.0f}s", tmp_path / "log"):
            asked = pool.submit(stars, asking)
            wait_for_the_model(asking)
            pool.submit(ending.command, "stop").result(scaled(10))
            assert not asked.done()
        assert asked.result() == 4


def test_a_session_that_ends_first_gives_the_answers_that_it_holds(session, tmp_path):
    fork, = session.fork(1)
    with ThreadPoolExecutor(2) as pool:
        with flushes(session, f"delay_enter={scaled(60):.0f}s", tmp_path / "log"):
            asked = pool.submit(stars, fork)
            wait_for_the_model(fork)
            stopped = pool.submit(fork.command, "stop")
            wait_until(lambda: '"end"' in fork.command("audit", "--json").text, "it has ended")
        assert asked.result() == 4
        stopped.result()


def test_an_answer_that_is_paid_for_needs_no_further_descriptor(session, tmp_path):
    forks = session.fork(2)
    with ThreadPoolExecutor(len(forks)) as pool:
        with flushes(session, f"delay_enter={scaled(60):.0f}s", tmp_path / "log"):
            asked = [pool.submit(stars, fork) for fork in forks]
            wait_for_the_model(*forks)  # One flush is under way, and one waits.
            set_soft_limit(session.inspect()["pid"], resource.RLIMIT_NOFILE, 0)
        assert [each.result() for each in asked] == [4] * len(forks)

"""Which other sessions an agent socket can turn a call toward, and which forks may write."""

import pytest
from harness.person import takeover
from harness.rpc import RpcError
from harness.standin import StandIn


def reaches(caller, target):
    with caller.agent() as agent:
        try:
            return "remaining" in agent.call("budget", id=target.id)
        except RpcError as error:
            assert error.code == -32602
            return False


@pytest.mark.parametrize("agent_forks", [False, True])
def test_an_agent_gains_nothing_through_the_operators_forks(agent_forks):
    with StandIn() as carrel:
        root = carrel.boot(spec={"agent_forks": agent_forks})
        looker, sibling = root.fork(2, "--read-only")
        (below,) = looker.fork()
        assert reaches(root, root)
        assert reaches(root, below) == reaches(looker, below) == agent_forks
        assert not reaches(looker, root) and not reaches(looker, sibling)
        below.command("promote")
        assert not reaches(looker, below)


def may_write(session):
    return not session.inspect()["read_only"]


@pytest.mark.parametrize("spec", [{}, {"writable_forks": True}])
def test_forks_are_born_read_only_unless_the_operator_says_otherwise(spec):
    with StandIn() as carrel:
        root = carrel.boot(spec=spec)
        (plain,), (looker,), (writer,) = (root.fork(1, *flags)
                                          for flags in ([], ["--read-only"], ["--writable"]))
        assert [may_write(fork) for fork in (plain, looker, writer)] == [bool(spec), False, True]
        assert may_write(*writer.fork()) == bool(spec)
        assert not may_write(*looker.fork()) and may_write(*looker.fork(1, "--writable"))
        with root.control() as control, pytest.raises(RpcError, match="both"):
            control.call("fork", read_only=True, writable=True)


@pytest.mark.parametrize("allowed", [False, True])
def test_an_agent_gets_a_writable_fork_only_from_the_spec(allowed):
    with StandIn() as carrel:
        root = carrel.boot(spec={"agent_forks": True, "writable_forks": allowed})
        with root.agent() as agent:
            def fork(**params):
                return agent.call("about", id=agent.call("fork", **params)["ids"][0])

            assert fork()["read_only"] == fork(read_only=False)["read_only"] == (not allowed)
            looker = fork(read_only=True)
            assert looker["read_only"]
            with pytest.raises(RpcError, match="writable_forks"):
                fork(id=looker["id"] if allowed else root.id, writable=True)


@pytest.mark.parametrize("only", [False, True])
def test_a_promotion_waits_if_it_would_end_the_fork_that_a_person_has(only):
    with StandIn() as carrel:
        root = carrel.boot(spec={"agent_forks": True})
        winner, sibling = root.fork(2)
        loser = sibling.fork()[0] if only else sibling
        with root.agent() as agent:
            with takeover(loser):
                promotion = agent.send("promote", id=winner.id, only=only)
                agent.call("budget")
                assert loser.inspect()["control"]
            assert loser.id in agent.result(promotion)["ended"]

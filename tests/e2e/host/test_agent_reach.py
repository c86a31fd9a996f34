"""Which other sessions an agent socket can turn a call toward."""

import pytest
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

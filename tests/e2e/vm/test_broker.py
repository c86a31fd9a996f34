"""The broker against real guests. The image `clients` has Python, to play a guest's part."""

import json

import pytest
from harness import CHECKOUT, hostile_guest, scaled, sealed

HARNESS = CHECKOUT / "tests/e2e/harness"
PLANNER_PORT = 5000
PLANNER = """
import socket, sys

def connect(port):
    host = socket.socket(socket.AF_VSOCK)
    host.connect((socket.VMADDR_CID_HOST, port))
    return host.makefile("rw")

agent = connect(int(sys.argv[1]))
for line in sys.stdin:
    print(line, end="", file=agent, flush=True)
    print(agent.readline(), end="")
try:
    connect(int(sys.argv[1]) + 1)
except ConnectionResetError:
    print('"reset"')
"""


def start_hostile(carrel, **spec):
    """Root in the guest replaces carrel-page before its first use."""
    session = carrel.start("--image", "clients", "--memory", "256M",
                           spec={"disclosure": "sealed", **spec})
    session.exec("tee", "/run/carrel/channel.py", input=(HARNESS / "channel.py").read_bytes())
    session.sh("cd /run/carrel && rm carrel-page && cat >carrel-page && chmod +x carrel-page",
               input=(HARNESS / "hostile_guest.py").read_bytes())
    return session


@pytest.fixture(scope="module")
def hostile(shared_carrel):
    return start_hostile(shared_carrel, budget_bits=700,
                         qmodel={"kind": "guest", "timeout": scaled(0.5)})


def test_a_planner_in_its_own_vm_reaches_an_agent_socket_and_no_more(shared_carrel, hostile):
    calls = [("ask", {"schema": sealed.RATING, "question": "a value in disguise",
                      "selector": "a region"}),
             ("exec", {"command": ["id"]}), ("budget", {"add": 1000})]
    lines = [json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + "\n"
             for method, params in calls]
    spec = shared_carrel.write_spec({"vsock": {PLANNER_PORT: hostile.inspect()["agent_socket"]}})
    asked, ran, added, unmapped = shared_carrel(
        "run", "--spec", spec, "--image", "clients", "--memory", "256M", "--", "python3", "-SBc",
        PLANNER, PLANNER_PORT, input="".join(lines)).json_lines()
    assert asked["result"] == {"status": "ok", "value": 4}
    assert "error" in ran and "error" in added and unmapped == "reset"


def test_a_hostile_guest_gets_only_typed_answers_out_and_only_up_to_the_budget(hostile):
    with hostile.agent() as agent:
        sealed.try_every_reply(agent)
        sealed.try_every_page_trick(agent)
        for trick in hostile_guest.PAGE_TRICKS:
            assert list(agent.call("page.click", selector=trick)) == ["status"]
        assert agent.call("page.wait", selector="silence", timeout="1ms") == {"status": "timeout"}
        hostile.command("snapshot create", "unspent")
        (fork,) = hostile.fork()
        with fork.agent() as forked:
            sealed.spend_all(forked)
        assert sealed.ask(agent) == {"status": "over_budget"}
        sealed.assert_nothing_leaked(agent)

    hostile.command("rollback", "unspent")
    fork.command("suspend")
    fork.command("resume")
    for session in [hostile, fork]:
        with session.agent() as agent:
            assert sealed.ask(agent) == {"status": "over_budget"}


def test_a_command_in_the_guest_can_be_the_answerer(carrel):
    script = """read -r header; case $header in
        *cookies*) grep -c cookies ;; *echo*) cat ;; *) echo 4; exit 3 ;; esac"""
    session = start_hostile(carrel, qmodel={"kind": "guest", "command": ["sh", "-c", script]})
    with session.agent() as agent:
        assert sealed.ask(agent, "How many lines name cookies?") == {"status": "ok", "value": 1}
        assert sealed.ask(agent, "echo") == {"status": "invalid"}
        assert sealed.ask(agent, "fail") == {"status": "unavailable"}
        sealed.assert_nothing_leaked(agent)
    assert "exited with status 3" in session.command("logs").text

"""Clients that stall, vanish or ask for too much, and a Q-Model that hangs under them."""

import fcntl
import json
import os
import random
import signal
import socket
import threading
from contextlib import ExitStack, suppress

import pytest
from harness import RpcClient, RpcError, scaled, wait_until
from harness.helpers import freeze, helpers
from harness.scripted_page import ScriptedPage
from harness.standin import PAGE_PORT, StandIn
from harness.usage import descriptor_count, memory_bytes

MIB = 1 << 20
QUESTION = {"schema": {"type": "int", "min": 0, "max": 99}, "question": "What is the price?"}
PRICE = QUESTION | {"selector": ".price"}
SOCKETS = ["control_socket", "agent_socket"]


class SlowPage(ScriptedPage):
    """Answers only while `may_answer` is set."""

    def __init__(self):
        super().__init__({".price": "$7", "row": ["$1"] * 40, "long": ["$1 " + "x" * 65000] * 64})
        self.may_answer = threading.Event()
        self.may_answer.set()

    def respond(self, id, request):
        self.may_answer.wait(scaled(30))
        return super().respond(id, request)


@pytest.fixture
def page():
    return SlowPage()


@pytest.fixture
def carrel(page):
    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, page)
        yield carrel


def line(method, id=1, **params):
    request = {"jsonrpc": "2.0", "method": method, "params": params}
    return json.dumps(request | ({} if id is None else {"id": id})).encode() + b"\n"


def assert_serves(path):
    with RpcClient(path) as client:
        assert client.call("ask", **PRICE) == {"status": "ok", "value": 7}


def send_until_refused(client, data, most):
    """Returns how many bytes were taken before the supervisor stopped reading or hung up."""
    client.socket.settimeout(scaled(0.5))
    sent = 0
    with suppress(TimeoutError, ConnectionError):
        while sent < most:
            sent += client.socket.send(data[sent % len(data):][:MIB])
    client.socket.settimeout(scaled(10))
    return sent


@pytest.mark.parametrize("name", SOCKETS)
def test_clients_that_stall_or_vanish_at_any_byte_hold_up_nobody_and_leave_nothing(carrel, name):
    facts, chance = carrel.boot().inspect(), random.Random(1)
    assert_serves(facts[name])
    usual = descriptor_count(facts["pid"])
    script = line("ask", **PRICE) + line("page.back") + b"[" + line("budget").strip() + b"]\n"
    for _ in range(4):
        with ExitStack() as clients:
            for _ in range(40):
                client = clients.enter_context(RpcClient(facts[name]))
                client.socket.sendall(script[:chance.randrange(len(script) + 1)])
                if chance.random() < 0.5:
                    client.close()
            assert_serves(facts[name])
    wait_until(lambda: descriptor_count(facts["pid"]) <= usual, "their descriptors are closed")
    assert carrel("logs", facts["id"]).text == ""


@pytest.mark.parametrize("name", SOCKETS)
def test_a_client_that_never_reads_is_not_read_and_loses_no_answer(carrel, name):
    session = carrel.boot()
    facts = session.inspect()
    before = memory_bytes(facts["pid"], "VmHWM")
    with RpcClient(facts[name]) as late, RpcClient(facts[name]) as never:
        sent = [send_until_refused(client, line("budget") * 1000, 64 * MIB)
                for client in (late, never)]
        assert max(sent) < 4 * MIB and memory_bytes(facts["pid"], "VmHWM") - before < 16 * MIB
        assert_serves(facts[name])
        for _ in range(sent[0] // len(line("budget"))):
            assert "remaining" in late.read_message()["result"]
        session.stop()
    assert not carrel.processes()


@pytest.mark.parametrize("name", SOCKETS)
def test_a_client_that_vanishes_takes_its_questions_from_a_hung_model(carrel, name):
    with socket.create_server(("127.0.0.1", 0)) as model:
        model.settimeout(scaled(10))
        session = carrel.boot(spec={"qmodel": {
            "kind": "openai", "url": f"http://127.0.0.1:{model.getsockname()[1]}", "model": "m",
            "concurrency": 1, "timeout": "1h"}})
        with RpcClient(session.inspect()[name]) as gone, session.agent() as patient:
            gone.send("ask", **QUESTION, each="row")
            with model.accept()[0] as hung:
                hung.settimeout(scaled(10))
                patient.send("ask", **PRICE)
                gone.close()
                while hung.recv(MIB):
                    pass
            with model.accept()[0] as second, second.makefile("rb") as request:
                second.settimeout(scaled(10))
                while not (seen := request.read1()).count(b"$"):
                    assert seen
                assert b"$7" in seen
            assert patient.call("budget")["spent"] > 41 * 6.7


@pytest.mark.parametrize("name", SOCKETS)
def test_a_client_that_vanishes_leaves_no_request_queued_for_the_page(carrel, page, name):
    path = carrel.boot().inspect()[name]
    page.may_answer.clear()
    with RpcClient(path) as other:
        with RpcClient(path) as gone:
            for method, params in [("page.back", {}), ("ask", PRICE), ("page.reload", {})] * 20:
                gone.send(method, **params)
            wait_until(lambda: page.requests and gone.call("budget")["spent"] > 20 * 6.7)
            kept = other.send("page.forward")
        other.call("budget")
        other.call("budget")
        page.may_answer.set()
        assert other.result(kept)["status"] == "ok"
    assert [request["verb"] for request in page.requests] == ["back", "forward"]


def test_a_request_that_has_not_begun_goes_with_its_client_but_a_notification_stays(carrel, page):
    session = carrel.boot()
    session.command("pause")
    facts = session.inspect()
    freeze(facts["vmm_pid"])
    usual = descriptor_count(facts["pid"])
    for name, request in [("control_socket", line("fork")), ("agent_socket", line("page.back")),
                          ("agent_socket", line("page.reload", id=None)),
                          ("control_socket", line("page.forward", id=None))]:
        with RpcClient(facts[name]) as client:
            client.socket.sendall(line("page.tabs") + request)
            client.call("budget")
    wait_until(lambda: descriptor_count(facts["pid"]) <= usual, "the clients have gone")
    os.kill(facts["vmm_pid"], signal.SIGCONT)
    assert_serves(facts["agent_socket"])
    assert [request["verb"] for request in page.requests] == ["forward", "regions"]
    assert len(carrel("ls", "--json").json()) == 1


@pytest.mark.parametrize("data", [
    b" " * (7 * MIB),
    line("page.back")[:-2] + b',"pad":"' + b"x" * (6 * MIB) + b'"}\n',
    line("page.back")[:-2] + b',"pad":[' + b"{}," * (2 * MIB) + b"0]}\n",
], ids=["lines with no end", "long calls", "calls of many values"])
def test_planners_cannot_fill_the_supervisors_memory(carrel, page, data):
    facts = carrel.boot().inspect()
    page.may_answer.clear()
    with ExitStack() as clients:
        modest, *greedy = [clients.enter_context(RpcClient(facts["agent_socket"]))
                           for _ in range(32)]
        for client in greedy:
            send_until_refused(client, data, len(data))
        assert "remaining" in modest.call("budget")
        page.may_answer.set()
        with pytest.raises(RpcError, match="over 64 MiB of memory"):
            for client in greedy:
                with suppress(BlockingIOError):
                    client.socket.setblocking(False)
                    client.result("none")
    assert memory_bytes(facts["pid"], "VmHWM") < 128 * MIB


def test_a_planner_cannot_park_descriptors_in_the_supervisor(carrel):
    with carrel.boot().agent() as agent:
        socket.send_fds(agent.socket, [line("page.back")], [0, 1, 2])
        with pytest.raises(RpcError, match="takes no descriptors"):
            agent.result(1)
        assert agent.read_message() is None


def test_questions_that_are_given_up_do_not_pile_up_before_a_hung_helper(carrel):
    session = carrel.boot(spec={"qmodel": {"concurrency": 64, "timeout": "1h"}})
    facts = session.inspect()
    assert_serves(facts["agent_socket"])
    (hung,) = helpers(carrel, "carrel-qmodel")
    freeze(hung)
    for _ in range(20):
        with RpcClient(facts["agent_socket"]) as gone:
            gone.send("ask", **QUESTION, each="long")
            gone.call("page.back")
            gone.call("budget")
    assert hung not in helpers(carrel, "carrel-qmodel")
    assert "did not reply in time" in session.command("logs").text
    assert_serves(facts["agent_socket"])


def test_a_stderr_that_nobody_reads_holds_up_nothing_and_gets_its_lines_later(carrel):
    reader, writer = os.pipe()
    spec = carrel.write_spec({"name": "job", "memory": "64M", "qmodel": {"kind": "guest"}})
    run = carrel.spawn("run", "--spec", spec, "--ready-fd", 1, stderr=writer)
    assert run.stdout.readline() == b"job\n" and b"is running" in os.read(reader, 4096)
    os.write(writer, bytes(size := fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    os.close(writer)
    with RpcClient(json.loads(carrel("inspect", "job", "--json").stdout)["agent_socket"]) as agent:
        assert agent.call("ask", **PRICE) == {"status": "unavailable"}
    with open(reader, "rb") as stderr:
        stderr.read(size)
        assert b"nothing replied" in stderr.readline()


def test_interrupting_again_and_again_ends_an_exec_into_a_hung_guest(carrel):
    session = carrel.boot()
    facts = session.inspect()
    freeze(facts["vmm_pid"])
    before = descriptor_count(facts["pid"])
    stuck = carrel.spawn("exec", session, "--", "true")
    wait_until(lambda: descriptor_count(facts["pid"]) > before + 1, "it has passed its streams")
    wait_until(lambda: stuck.send_signal(signal.SIGINT) or stuck.poll() is not None, "it gives up")
    assert stuck.returncode == 128 + signal.SIGINT


def test_destroy_ends_a_session_that_is_stuck_on_its_way_to_being_suspended(carrel):
    session = carrel.boot("--on-exit", "suspend")
    freeze(session.inspect()["vmm_pid"])
    stuck = carrel.spawn("stop", session)
    wait_until(lambda: "suspend" in session.command("audit").text, "it tries to suspend")
    session.command("stop", "--destroy")
    assert stuck.wait(scaled(10)) == 0 and carrel("ls", "--json").json() == []

"""A supervisor or a helper with no descriptor, no memory or no room to write left."""

import json
import resource
import subprocess
from contextlib import ExitStack, suppress

import pytest
from harness import RpcClient, RpcError, scaled, wait_until
from harness.helpers import helpers
from harness.scripted_page import ScriptedPage
from harness.standin import PAGE_PORT, StandIn
from harness.usage import descriptor_count, limited, memory_bytes, set_soft_limit

NO_DESCRIPTORS = "Too many open files"
NUMBER = {"type": "int", "min": 0, "max": 99}
ASK = ["ask", "ID", "--schema", json.dumps(NUMBER), "--selector", ".price", "What is the price?"]
COMMANDS = {"fork": ["fork", "ID", "--count", 2], "snapshot": ["snapshot", "create", "ID", "taken"],
            "suspend": ["suspend", "ID"], "rollback": ["rollback", "ID", "start"], "ask": ASK,
            "page": ["page", "ID", "back"], "exec": ["exec", "ID", "--", "true"]}


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, ScriptedPage({".price": "$7", ".long": "$7" + " x" * 30000}))
        yield carrel


@pytest.fixture
def session(carrel):
    session = carrel.boot()
    session.command("snapshot create", "start")
    return session


def attempt(session, name):
    """None if it went through. Else what the operator is told, there or in the notes."""
    notes = session.command("logs").text
    result = session.carrel(*(session if word == "ID" else word for word in COMMANDS[name]),
                            status=None)
    if result.status == 0 or (name == "exec" and b"not implemented" in result.stderr):
        return None  # A stand-in runs no command.
    if b"unavailable" in result.stdout:
        return session.command("logs").text.removeprefix(notes)
    return result.error


def assert_nothing_is_left(carrel):
    wait_until(lambda: not carrel.processes(), "every process has ended")
    assert not list(carrel.home.glob("tenants/default/sessions/*"))


def test_a_start_that_runs_out_of_descriptors_at_any_point_says_so(carrel):
    spec = carrel.write_spec({
        "memory": "64M", "egress": [{"host": "shop.test"}],
        "credentials": [{"name": "TOKEN", "host": "shop.test", "header": "Authorization",
                         "command": ["echo", "secret"]}]})
    for limit in range(4, 64):
        done = subprocess.run(["prlimit", f"--nofile={limit}", carrel.program, "run", "--detach",
                               "--spec", spec], env=carrel.env, capture_output=True, text=True,
                              timeout=scaled(30))
        if done.returncode == 0:
            break
        (line,) = done.stderr.splitlines()
        assert done.returncode == 125 and NO_DESCRIPTORS in line, (limit, line)
        assert_nothing_is_left(carrel)
    assert limit > 16 and done.returncode == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_a_request_that_runs_out_of_descriptors_at_any_point_spoils_nothing(carrel, session, name):
    supervisor = session.inspect()["pid"]
    usual = descriptor_count(supervisor)
    for room in range(64):
        set_soft_limit(supervisor, resource.RLIMIT_NOFILE, usual + room)
        if not (cause := attempt(session, name)):
            break
        assert NO_DESCRIPTORS in cause, (room, cause)
        wait_until(lambda: [path.name for path in carrel.home.glob("tenants/default/sessions/*")]
                   == [session.id], "only the session is left")
        assert session.inspect()["state"] == "running"
    assert room > 0 and not cause


def test_the_operator_can_stop_a_session_whose_planner_holds_every_descriptor(carrel, session):
    facts = session.inspect()
    limit = descriptor_count(facts["pid"]) + 10
    set_soft_limit(facts["pid"], resource.RLIMIT_NOFILE, limit)
    with ExitStack() as planners:
        for _ in range(20):
            planners.enter_context(RpcClient(facts["agent_socket"]))
        wait_until(lambda: descriptor_count(facts["pid"]) == limit, "no descriptor is left")
        assert NO_DESCRIPTORS in attempt(session, "exec")
        session.stop()
    assert_nothing_is_left(carrel)


def test_with_no_room_to_write_nothing_happens_unrecorded_and_nothing_is_lost(carrel, session):
    with limited(session.inspect()["pid"], resource.RLIMIT_FSIZE, 0):
        for name in COMMANDS:
            assert "File too large" in attempt(session, name), name
    assert [record["event"] for record in session.command("audit", "--json").json_lines()] == [
        "start", "snapshot"]
    assert [attempt(session, name) for name in COMMANDS if name != "suspend"] == [None] * 6


def test_a_full_audit_log_stops_the_planner_and_not_the_operator(carrel):
    session = carrel.boot(spec={"limits": {"audit_log": "64K"}})
    log = carrel.home / f"tenants/default/audit/{session}.jsonl"
    with session.agent() as agent:
        refused = 0
        for _ in range(1000):
            with suppress(RpcError):
                refused += 1
                refused -= agent.call("page.back") == {"status": "ok"}
    assert 0 < refused < 1000 and log.stat().st_size < 65 << 10
    assert "limits.audit_log" in attempt(session, "page")
    session.command("suspend")
    counts = [record["counts"] for record in session.command("audit", "--json").json_lines()
              if "counts" in record]
    assert counts == [{"audit.full": refused + 1}]


@pytest.mark.parametrize("padding", ["x" * (7 << 20), [[]] * 300_000], ids=["ours", "jansson's"])
def test_a_supervisor_with_no_memory_left_ends_its_tree_and_says_so(carrel, padding):
    run = carrel.spawn("run", "--name", "job", "--memory", "64M", "--ready-fd", 1)
    assert run.stdout.readline() == b"job\n"
    carrel("fork", "job")
    vmms = helpers(carrel, "carrel-vmm")
    with RpcClient(carrel("inspect", "job", "--json").json()["control_socket"]) as control:
        set_soft_limit(run.pid, resource.RLIMIT_AS, memory_bytes(run.pid, "VmSize") + (4 << 20))
        with suppress(ConnectionError):
            control.send("inspect", padding=padding)
        assert run.wait(scaled(10)) == 125
    assert run.stderr.read().endswith(b"carrel: out of memory\n")
    wait_until(lambda: len(vmms) == 2 and not any(map(is_alive, vmms)), "its VMMs have ended")
    carrel("gc")
    assert_nothing_is_left(carrel)


def is_alive(pid):
    with suppress(OSError, TypeError):
        return memory_bytes(pid, "VmSize") > 0


def test_an_answerer_with_no_memory_left_fails_its_question_and_is_replaced(carrel, session):
    assert not attempt(session, "ask")
    (helper,) = helpers(carrel, "carrel-qmodel")
    set_soft_limit(helper, resource.RLIMIT_AS, memory_bytes(helper, "VmSize"))
    answers = [session.ask(NUMBER, "What is the price?", selector=".long") for _ in range(2)]
    assert answers == [{"status": "unavailable"}, {"status": "ok", "value": 7}]
    assert "carrel-qmodel: out of memory" in session.command("logs").text

"""The supervisor waits for as long as docs/limits.md says and no longer, and then names the cause.
The gateway's deadlines are in test_gateway_deadlines.py."""

import fcntl
import os
import select
import shutil
import socket
import termios
import threading
from urllib.parse import urlsplit

import pytest
from harness import RpcError, scaled, wait_until
from harness.channel import receive
from harness.clock import PROGRAMS, StoppedClock
from harness.helpers import freeze, helpers
from harness.limits import limit
from harness.scripted_page import PAGE_REQUEST, ScriptedPage
from harness.standin import INIT_PORT, PAGE_PORT, StandIn

PRICE = {"schema": {"type": "int", "min": 0, "max": 99}, "question": "What is the price?"}


@pytest.fixture
def clock(tmp_path):
    return StoppedClock(tmp_path)


@pytest.fixture
def carrel(clock):
    with StandIn() as carrel:
        shutil.copy(PROGRAMS / "carrel", carrel.program)
        carrel.env |= clock.env
        yield carrel


def seconds(name):
    return limit(name) / 1000


def is_readable(stream):
    return bool(select.select([stream], [], [], 0)[0])


def check_start_fails(carrel, clock, name, spec, cause):
    run = carrel.spawn("run", "--spec", carrel.write_spec(spec), "--memory", "64M", "--detach")
    clock.wait_for_alarm(seconds(name))
    clock.check_deadline(seconds(name), lambda: run.poll() is not None)
    (line,) = run.stderr.read().decode().splitlines()
    assert run.returncode == 125 and line.endswith(cause)
    assert carrel("ls", "--json").json() == []


def test_a_guest_that_never_comes_up(carrel, clock):
    carrel.listen(INIT_PORT, lambda connection: connection.makefile("rb").read())
    check_start_fails(carrel, clock, "ANSWER_DEADLINE_MS", {}, "did not come up in time")


def test_a_gateway_that_hangs_as_it_starts(carrel, clock):
    carrel.replace_helper("carrel-gateway", "/bin/sleep 600")
    spec = {"egress": [{"host": "shop.example", "methods": ["GET"]}]}
    check_start_fails(carrel, clock, "GATEWAY_START_MS", spec,
                      "carrel-gateway did not start in time")


def test_a_command_that_never_gives_its_secret(carrel, clock):
    spec = {"egress": ["a"],
            "credentials": [{"name": "A", "host": "a", "header": "H", "command": ["sleep", "600"]}]}
    check_start_fails(carrel, clock, "MINT_TIMEOUT_MS", spec, "'sleep' did not finish within 30 s")


def test_a_vmm_that_does_not_answer(carrel, clock):
    session = carrel.boot()
    with session.control() as control:
        freeze(control.call("inspect")["vmm_pid"])
        pause = control.send("pause")
        clock.wait_for_alarm(seconds("REQUEST_DEADLINE_MS"))
        clock.check_deadline(seconds("REQUEST_DEADLINE_MS"), lambda: is_readable(control.socket))
        with pytest.raises(RpcError, match="carrel-vmm does not answer"):
            control.result(pause)
    wait_until(lambda: not carrel.processes(), "the session has ended")


def test_a_command_that_is_killed_and_does_not_end(carrel, clock):
    session = carrel.boot()
    freeze(session.inspect()["vmm_pid"])
    run = carrel.spawn("exec", session, "--timeout", "7s", "--", "true")
    clock.wait_for_alarm(7)
    clock.advance(7.001)
    clock.wait_for_alarm(seconds("KILL_GRACE_MS"))
    clock.check_deadline(seconds("KILL_GRACE_MS"), lambda: run.poll() is not None)
    assert run.returncode == 124 and run.stderr.read().endswith(b"timed out\n")


@pytest.mark.parametrize("answers", [0, 1], ids=["as the browser starts", "later"])
def test_a_page_that_does_not_give_its_text(carrel, clock, answers):
    def serve(connection):
        left = answers
        while message := receive(connection):
            if message.type == PAGE_REQUEST and left:
                left -= 1
                request = {"verb": "regions", "selector": "p"}
                connection.sendall(ScriptedPage({"p": "$5"}).respond(message.id, request))
            elif message.type == PAGE_REQUEST:
                asked.set()

    asked = threading.Event()
    carrel.listen(PAGE_PORT, serve)
    with carrel.boot().agent() as agent:
        for _ in range(answers):
            assert agent.call("ask", selector="p", **PRICE)["value"] == 5
        question = agent.send("ask", selector="p", **PRICE)
        assert asked.wait(scaled(10)) and agent.call("budget")
        allowed = seconds("REQUEST_MS + GRACE_MS") + (0 if answers else seconds("link.c:START_MS"))
        clock.check_deadline(allowed, lambda: is_readable(agent.socket))
        assert agent.result(question) == {"status": "unavailable"}


def test_a_devtools_connection_that_shows_no_token(carrel, clock):
    carrel.listen(PAGE_PORT, ScriptedPage({}))
    url = urlsplit(carrel.boot(spec={"disclosure": "open"}).command("cdp").text)
    with socket.create_connection((url.hostname, url.port)) as silent:
        clock.wait_for_alarm(seconds("web/port.c:HANDSHAKE_MS"))
        clock.check_deadline(seconds("web/port.c:HANDSHAKE_MS"), lambda: is_readable(silent))
        assert silent.recv(1) == b""
    wait_until(lambda: not helpers(carrel, "carrel-cdp"), "its helper has gone")


def test_a_supervisor_that_does_not_answer_ls(carrel):
    """The kernel times this one."""
    stuck, other = carrel.boot(), carrel.boot()
    freeze(stuck.inspect()["pid"])
    assert {row["id"]: row["state"] for row in carrel("ls", "--json").json()} == {
        stuck.id: "unresponsive", other.id: "running"}


def test_a_helpers_lines_in_one_second_and_their_length(carrel, clock):
    def lines_after(text):
        os.write(notes, text.encode())
        wait_until(lambda: not unread(notes), "the supervisor has read them")
        return control.call("logs")["carrel"].splitlines()

    most, size = limit("LINES_PER_SECOND"), limit("LONGEST_LINE")
    with carrel.boot().control() as control:
        notes = os.open(f"/proc/{control.call('inspect')['vmm_pid']}/fd/2", os.O_WRONLY)
        first = lines_after("".join(f"{number}\n" for number in range(most + 1)))
        assert first == [str(number) for number in range(most)]
        clock.advance(1)
        fits, cut = lines_after(f"{'a' * (size - 1)}\n{'b' * size}\n")[most:]
        os.close(notes)
    assert fits == "a" * (size - 1) and len(cut) < size and cut.startswith("b" * (size - 9))


def unread(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), "little")

"""The gateway waits for a guest or a server for as long as docs/limits.md says, and no longer."""

import queue
import select
import socket
import ssl

import pytest
from gateway_rig import read_all, read_head
from harness import scaled
from harness.clock import StoppedClock
from harness.limits import limit
from harness.web import egress_entry

pytest_plugins = ["gateway_fixtures"]

GET = b"GET / HTTP/1.1\r\nHost: raw.test\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
HEAD_START = 0.25  # between a connection's attempts


@pytest.fixture
def clock(tmp_path):
    return StoppedClock(tmp_path)


@pytest.fixture
def gateway_to(start, clock):
    return lambda entry: start({"egress": [entry]}, clock=clock)


def at_deadline(clock, name, stream, spent=0):
    """What the guest gets once the deadline has passed."""
    clock.wait_for_alarm(limit(name) - spent)
    clock.check_deadline(limit(name) - spent, lambda: select.select([stream], [], [], 0)[0])
    return read_all(stream)


def hello():
    sent = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent,
                                              server_hostname="raw.test").do_handshake()
    return sent.read()


def test_a_guest_that_sends_nothing(gateway_to, clock):
    assert at_deadline(clock, "TIMEOUT_GREETING", gateway_to("raw.test").guest.connect(80)) == b""


def test_a_hello_that_trickles(gateway_to, clock):
    stream = gateway_to("raw.test").guest.connect(443)
    clock.wait_for_alarm(limit("TIMEOUT_GREETING"))
    clock.advance(5)
    stream.sendall(hello()[:-1])
    assert at_deadline(clock, "TIMEOUT_GREETING", stream, spent=5).startswith(b"\x15")


def test_a_guest_that_stops_in_the_handshake(gateway_to, clock):
    gateway = gateway_to({"host": "raw.test", "inspect": True})
    stream = gateway.guest.connect(443)
    stream.sendall(hello())
    assert stream.recv(1 << 16).startswith(b"\x16")
    at_deadline(clock, "TIMEOUT_GREETING", stream)
    gateway.sync()
    assert "took too long" in gateway.events[-1]["detail"]


def test_a_head_that_trickles(gateway_to, clock, raw):
    stream = gateway_to(raw(OK).egress()).guest.connect(80)
    stream.sendall(GET)
    assert read_head(stream.makefile("rb")).startswith(b"HTTP/1.1 200")
    clock.wait_for_alarm(limit("TIMEOUT_REQUEST"))
    clock.advance(5)
    stream.sendall(GET[:-1])
    assert at_deadline(clock, "TIMEOUT_REQUEST", stream, spent=5) == b""


@pytest.mark.parametrize("name", ["TIMEOUT_SILENCE", "TIMEOUT_HALF_CLOSED"])
def test_a_server_that_falls_silent(gateway_to, clock, raw, name):
    left = queue.Queue()
    server = raw(lambda head, reader, stream: left.put(reader.read()))
    stream = gateway_to(server.egress()).guest.connect(80)
    stream.sendall(GET)
    if name == "TIMEOUT_HALF_CLOSED":
        stream.shutdown(socket.SHUT_WR)
    assert not at_deadline(clock, name, stream).startswith(b"HTTP/1.1 2")
    assert left.get(timeout=scaled(10)) == b""


def test_a_server_that_does_not_accept(gateway_to, clock):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        with socket.create_connection(full.getsockname()):
            gateway = gateway_to(egress_entry("raw.test", full.getsockname()[1], None))
            stream = gateway.guest.connect(80)
            stream.sendall(GET)
            clock.wait_for_alarm(HEAD_START)
            clock.advance(limit("TIMEOUT_CONNECT") - HEAD_START)
            clock.wait_for_alarm(HEAD_START)
            clock.check_deadline(HEAD_START, lambda: select.select([stream], [], [], 0)[0])
    assert read_all(stream).startswith(b"HTTP/1.1 502")
    gateway.sync()
    assert gateway.events[-1]["detail"].endswith("Connection timed out")

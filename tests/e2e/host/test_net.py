"""carrel-net, driven with hand-made frames."""

import random
import resource
import select
import threading
from pathlib import Path

import pytest
from harness import BUILD
from harness.limits import limit
from net_frames import (ACK, FIN, PSH, RST, SYN, VIRTUAL, Connection, Denial, Net, dns_frame,
                        ip_frame, tcp_frame)

EGRESS = [{"host": "*.cdn.test"}, {"host": "wiki.test", "port": 8080}]
NXDOMAIN = 3


@pytest.fixture
def net():
    running = Net(BUILD / "carrel-net", EGRESS)
    yield running
    assert running.close() == 0


def test_each_allowed_name_has_its_own_address_in_every_process(net):
    names = [b"%d.cdn.test" % number for number in range(300)]
    answers = [net.resolve(name) for name in names]
    assert len({address for _, address in answers}) == len(names)
    other = Net(BUILD / "carrel-net", EGRESS)
    assert other.resolve(b"0.CDN.test") == answers[0]
    assert other.close() == 0


def test_a_local_name_is_the_guests_own_loopback_and_leads_nowhere_else():
    net = Net(BUILD / "carrel-net", [*EGRESS, {"host": "out.localhost"}],
              local_hosts=["shop.test", "*.a.cdn.test"])
    for name in b"SHOP.test", b"x.a.cdn.test", b"any.localhost":
        assert net.resolve(name) == (0, "127.0.0.1")
    for name in b"a.cdn.test", b"out.localhost":
        assert net.resolve(name)[1].startswith("10.0.")
    assert net.resolve(b"x.shop.test") == (NXDOMAIN, None)
    assert net.report().name == b"x.shop.test"
    net.frames.send(tcp_frame("127.0.0.1", 80, 40000, SYN, seq=5))
    assert net.segment().flags == RST | ACK and not select.select([net.link], [], [], 0)[0]
    assert net.close() == 0


@pytest.mark.parametrize("name, cause", [
    ("*", "not a host name"), ("shop.test:80", "no scheme or port"), ("http://a.test", "scheme"),
    ("127.0.0.1", "not a host name"), ("Wiki.test.", "egress[1]"), ("*.test", "egress[0]")])
def test_a_local_host_is_a_name_that_hides_no_rule(carrel, name, cause):
    spec = carrel.write_spec({"egress": EGRESS, "local_hosts": ["fine.example", name]})
    assert cause in carrel("spec", "check", spec, status=2).error


def test_a_guest_may_reach_ever_more_names(net):
    for number in range(limit("STACK_MAX_CONNECTIONS") + 50):
        connection = Connection(net, 443, address=net.resolve(b"%d.cdn.test" % number)[1])
        with connection.stream:
            connection.send(RST)
            assert connection.stream.recv(1) == b""
    again = Connection(net, 443, address=net.resolve(b"0.cdn.test")[1])
    again.send(ACK | PSH, b"again")
    assert again.stream.recv(99) == b"again"


def test_another_name_fails_and_is_reported_as_plain_text(net):
    assert net.resolve(b"a\n\x1b[2J.cdn.test") == (NXDOMAIN, None)
    assert net.report() == Denial("name", "0.0.0.0", 0, b"a???2j.cdn.test")


@pytest.mark.parametrize("address, port, kind", [
    ("192.0.2.1", 443, "address"), ("10.0.2.2", 80, "address"), ("127.0.0.1", 8080, "address"),
    ("10.0.2.3", 53, "address"), (VIRTUAL, 22, "port")])
def test_tcp_to_anything_else_is_reset(net, address, port, kind):
    net.frames.send(tcp_frame(address, port, 40000, SYN, seq=5))
    reset = net.segment()
    assert (reset.flags, reset.ack) == (RST | ACK, 6)
    assert net.report() == Denial(kind, address, port, b"")
    assert not select.select([net.link], [], [], 0)[0]


def test_a_connection_from_before_a_fork_is_reset(net):
    net.frames.send(tcp_frame(VIRTUAL, 443, 40000, ACK | PSH, seq=9, ack=77, data=b"stale"))
    reset = net.segment()
    assert reset.flags & RST and reset.seq == 77


def test_each_connection_has_its_own_stream_and_port(net):
    one, other = Connection(net, 8080, 40001), Connection(net, 443, 40002)
    assert (one.announced_port, other.announced_port) == (8080, 443)
    other.send(ACK | PSH, b"other")
    one.send(ACK | PSH, b"one")
    assert (one.stream.recv(99), other.stream.recv(99)) == (b"one", b"other")


def test_a_reply_arrives_after_half_close(net):
    connection = Connection(net, 80)
    connection.send(ACK | PSH | FIN, b"question")
    assert connection.stream.makefile("rb").read() == b"question"
    connection.stream.sendall(b"answer")
    connection.stream.close()
    assert connection.read_to_end() == b"answer"


def test_a_bulk_download_arrives_whole(net):
    data = random.Random(1).randbytes(16 << 20)
    connection = Connection(net, 80)

    def serve():
        with connection.stream:
            connection.stream.sendall(data)

    server = threading.Thread(target=serve)
    server.start()
    assert connection.read_to_end() == data
    server.join()


def test_frames_wait_for_a_guest_that_reads_late(net):
    for _ in range(5000):
        net.frames.send(dns_frame(b"wiki.test"))
    assert len({net.frames.recv(999) for _ in range(5000)}) == 1


def test_a_flood_of_denials_is_counted(net):
    for number in range(5000):
        net.frames.send(dns_frame(b"%d.leak.test" % number))
    total = messages = 0
    while total < 5000:
        report = net.report()
        total += report if isinstance(report, int) else 1
        messages += 1
    assert total == 5000 and messages < 2500


def test_connections_past_the_limit_are_reset_until_there_is_room(net):
    for source_port in range(limit("STACK_MAX_CONNECTIONS")):
        net.frames.send(tcp_frame(VIRTUAL, 80, 1000 + source_port, SYN))
    net.frames.send(tcp_frame(VIRTUAL, 80, 9000, SYN))
    assert net.report().kind == "limit"
    for source_port in range(limit("STACK_MAX_CONNECTIONS")):
        net.frames.send(tcp_frame(VIRTUAL, 80, 1000 + source_port, RST, seq=1))
    for source_port in range(10000, 60000):
        net.frames.send(tcp_frame(VIRTUAL, 80, source_port, SYN))
        while (answer := net.segment()).port != source_port:
            pass
        if answer.flags == SYN | ACK:
            return
    pytest.fail("no connection was accepted again")


def test_it_outlives_the_gateway_and_closes_new_connections(net):
    net.link.close()
    net.frames.send(tcp_frame(VIRTUAL, 80, 40000, SYN))
    net.frames.send(tcp_frame(VIRTUAL, 80, 40000, ACK, seq=1, ack=net.segment().seq + 1))
    assert net.segment().flags & (FIN | RST)
    assert net.process.poll() is None


def test_random_frames_leave_it_working_and_confined(net):
    generator = random.Random(2)
    for _ in range(3000):
        frame = bytearray(generator.choice([
            dns_frame(b"leak.test"),
            tcp_frame(VIRTUAL, 80, generator.randrange(2000, 2010), generator.randrange(64),
                      generator.randrange(3), generator.getrandbits(32), generator.randbytes(9)),
            ip_frame(VIRTUAL, generator.randrange(256), generator.randbytes(30))]))
        for _ in range(generator.randrange(3)):
            frame[generator.randrange(len(frame))] = generator.randrange(256)
        net.frames.send(frame[:generator.choice([len(frame), generator.randrange(len(frame))])])
        if generator.randrange(30) == 0:
            net.frames.send(bytes(70000))
        # It waits for a supervisor or a gateway that does not read.
        for end in select.select([net.channel, net.link], [], [], 0)[0]:
            end.recv(70000)
    net.frames.send(dns_frame(b"last.cdn.test"))
    while b"\x04last\x03cdn" not in net.frames.recv(70000):
        pass
    status = Path(f"/proc/{net.process.pid}/status").read_text()
    assert "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status
    memory = limit("net/sandbox.c:MAX_MEMORY")
    assert resource.prlimit(net.process.pid, resource.RLIMIT_DATA) == (memory, memory)

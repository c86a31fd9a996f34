"""Runs carrel-net as a plain process, and plays its guest, supervisor and gateway."""

import json
import socket
import struct
import subprocess
from collections import namedtuple

GUEST, RESOLVER, VIRTUAL = "10.0.2.15", "10.0.2.3", "10.0.3.1"
GUEST_MAC, ROUTER_MAC = bytes.fromhex("525400123456"), bytes.fromhex("52550a000202")
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
NET_START, NET_DENIED, NET_COUNTED = 1, 100, 101
KINDS = ["name", "port", "address", "frame", "limit"]
TIMEOUT = 30

Segment = namedtuple("Segment", "source_port port seq ack flags window data")
Denial = namedtuple("Denial", "kind address port name")


def checksum(data):
    total = int.from_bytes(data + b"\0" * (len(data) % 2), "big") % 0xFFFF
    return struct.pack("!H", 0xFFFF - total if total else 0)


def ip_frame(to, protocol, payload, source=GUEST):
    ends = socket.inet_aton(source) + socket.inet_aton(to)
    start = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(payload), 0, 0, 64, protocol)
    header = start + checksum(start + ends) + ends
    return ROUTER_MAC + GUEST_MAC + b"\x08\x00" + header + payload


def tcp_frame(to, port, source_port, flags, seq=0, ack=0, data=b""):
    options = struct.pack("!BBH", 2, 4, 65480) if flags & SYN else b""
    offset = (20 + len(options)) << 2
    start = struct.pack("!HHIIBBH", source_port, port, seq, ack, offset, flags, 65535)
    rest = b"\0\0" + options + data
    pseudo = socket.inet_aton(GUEST) + socket.inet_aton(to) + struct.pack("!HH", 6, 18 + len(rest))
    return ip_frame(to, 6, start + checksum(pseudo + start + rest) + rest)


def dns_frame(name):
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    query = struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + b"\0" + struct.pack("!HH", 1, 1)
    return ip_frame(RESOLVER, 17, struct.pack("!4H", 4000, 53, 8 + len(query), 0) + query)


class Net:
    def __init__(self, program, egress, **more):
        kinds = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_SEQPACKET)
        ours, theirs = zip(*(socket.socketpair(socket.AF_UNIX, kind) for kind in kinds))
        self.channel, self.frames, self.link = ours
        fds = [end.fileno() for end in theirs]
        # By way of high numbers, since one's source may be another's place.
        script = 'exec 93<&{} 94<&{} 95<&{}; exec "$0" 3<&93 4<&94 5<&95'.format(*fds)
        self.process = subprocess.Popen(["bash", "-c", script, program], pass_fds=fds,
                                        stdin=subprocess.DEVNULL)
        for mine, other in zip(ours, theirs):
            mine.settimeout(TIMEOUT)
            other.close()
        spec = json.dumps({"egress": egress} | more).encode()
        self.channel.sendall(struct.pack("<IHHI", len(spec), NET_START, 0, 0) + spec)
        self.reports = self.channel.makefile("rb")

    def close(self):
        """Hangs up as a supervisor does, and gives the exit status."""
        for end in (self.reports, self.channel, self.frames, self.link):
            end.close()
        return self.process.wait(TIMEOUT)

    def segment(self):
        frame = self.frames.recv(70000)
        assert frame[:12] == GUEST_MAC + ROUTER_MAC and frame[23] == 6
        tcp = frame[34:14 + struct.unpack_from("!H", frame, 16)[0]]
        source_port, port, seq, ack, offset, flags, window = struct.unpack_from("!HHIIBBH", tcp)
        return Segment(source_port, port, seq, ack, flags, window, tcp[offset >> 2:])

    def resolve(self, name):
        """The response code, and the address if there is one."""
        self.frames.send(dns_frame(name))
        answer = self.frames.recv(70000)[42:]
        return answer[3] & 15, socket.inet_ntoa(answer[-4:]) if answer[7] else None

    def report(self):
        """A Denial, or a count of them."""
        length, kind, _, count = struct.unpack("<IHHI", self.reports.read(12))
        if kind == NET_COUNTED:
            return count
        assert kind == NET_DENIED
        address, port, kind, _, name = struct.unpack("<4sHBB256s", self.reports.read(length))
        return Denial(KINDS[kind], socket.inet_ntoa(address), port, name.rstrip(b"\0"))


class Connection:
    """The guest's end of one connection, over a wire that loses nothing, and the gateway's."""

    def __init__(self, net, port, source_port=40000, address=VIRTUAL):
        self.net, self.address, self.port, self.source_port = net, address, port, source_port
        self.seq, self.ack = 0, 0
        self.send(SYN)
        accepted = net.segment()
        assert accepted.flags == SYN | ACK
        self.ack = accepted.seq + 1
        self.send(ACK)
        message, fds, _, _ = socket.recv_fds(net.link, 16, 1)
        self.announced_port, = struct.unpack("<H", message)
        self.stream = socket.socket(fileno=fds[0])
        self.stream.settimeout(TIMEOUT)

    def send(self, flags, data=b""):
        self.net.frames.send(
            tcp_frame(self.address, self.port, self.source_port, flags, self.seq, self.ack, data))
        self.seq += len(data) + bool(flags & (SYN | FIN))

    def read_to_end(self):
        received = bytearray()
        while True:
            segment = self.net.segment()
            assert not segment.flags & RST
            if segment.port != self.source_port or segment.seq != self.ack:
                continue
            received += segment.data
            self.ack += len(segment.data) + (segment.flags & FIN)
            if segment.data or segment.flags & FIN:
                self.send(ACK)
            if segment.flags & FIN:
                return bytes(received)

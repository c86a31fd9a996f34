"""Runs as root in a guest: tries each way out, and prints how each attempt ended."""

import errno
import socket
import struct

OUTSIDE = "192.0.2.1"
ETHERNET = bytes.fromhex("52550a000202" "525400123456")


def attempt(name, action, *args):
    try:
        action(*args)
        print(name, "worked")
    except socket.gaierror:
        print(name, "no-such-name")
    except OSError as error:
        print(name, errno.errorcode.get(error.errno, "timeout"))


def exchange(kind, protocol, address, data, family=socket.AF_INET):
    with socket.socket(family, kind, protocol) as probe:
        probe.settimeout(60)
        probe.setsockopt(socket.IPPROTO_IP, 11, 1)  # IP_RECVERR
        probe.connect(address)
        probe.send(data)
        probe.recv(999)


def ipv4(protocol, to, payload, source="10.0.2.15", fragment=0):
    header = struct.pack("!BBHHHBBH4s4s", 0x45, 0, 20 + len(payload), 1, fragment, 64, protocol, 0,
                         socket.inet_aton(source), socket.inet_aton(to))
    checksum = struct.pack("!H", 0xFFFF - int.from_bytes(header, "big") % 0xFFFF)
    return ETHERNET + b"\x08\x00" + header[:10] + checksum + header[12:] + payload


def udp(port):
    return struct.pack("!4H", 68, port, 12, 0) + b"leak"


def send_frames():
    ipv6 = struct.pack("!IHBB", 6 << 28, 12, 17, 64) + b"\x20\x01\x0d\xb8".ljust(16, b"\1") * 2
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as card:
        card.bind(("eth0", 0))
        for frame in [ETHERNET + b"\x86\xdd" + ipv6 + udp(53),
                      ETHERNET + b"\x08\x06" + bytes(28),
                      ETHERNET + b"\x88\xf8" + bytes(60),
                      ipv4(17, "255.255.255.255", udp(67), source="0.0.0.0"),
                      ipv4(17, "10.0.2.2", udp(69)),
                      ipv4(17, "127.0.0.1", udp(53)),
                      ipv4(17, OUTSIDE, udp(53), source="192.0.2.7"),
                      ipv4(17, OUTSIDE, udp(53), fragment=0x2000),
                      ipv4(47, OUTSIDE, b"a tunnel")]:
            card.send(frame)


attempt("frames", send_frames)
for host in [OUTSIDE, "10.0.2.2", "10.0.2.3", "10.0.3.1"]:
    attempt("tcp", exchange, socket.SOCK_STREAM, 0, (host, 80), b"leak")
attempt("udp", exchange, socket.SOCK_DGRAM, 0, (OUTSIDE, 53), b"leak")
attempt("icmp", exchange, socket.SOCK_RAW, socket.IPPROTO_ICMP, (OUTSIDE, 0), b"\x08\0\xf7\xff" * 2)
attempt("ipv6", exchange, socket.SOCK_STREAM, 0, ("2001:db8::1", 80), b"leak", socket.AF_INET6)
attempt("dns", socket.getaddrinfo, "secret.leak.test", 80)

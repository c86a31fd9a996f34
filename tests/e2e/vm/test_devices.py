"""The devices under Linux's own drivers. The guest's only program is tests/devices/exerciser.c."""

import random
import re
import shutil
import socket
import struct
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import BUILD
from harness.vmm import HEADER, INCOMING, Vmm
from harness.waiting import scaled, wait_until
from support.common import ASSETS

CONNECT, ACCEPT = 8, 9
PORT = 7
MIB = 1 << 20
GUEST_MAC, HOST_MAC = bytes.fromhex("525400123456"), bytes.fromhex("52550a000202")
GUEST_IP, HOST_IP = socket.inet_aton("10.0.2.15"), socket.inet_aton("10.0.2.2")


@pytest.fixture(scope="module")
def initramfs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exerciser")
    shutil.copy(BUILD / "tests/devices/exerciser", folder / "init")
    with open(folder / "initramfs", "wb") as archive:
        subprocess.run(["busybox", "cpio", "-o", "-H", "newc"], input=b"init\n", stdout=archive,
                       cwd=folder, check=True)
    return folder / "initramfs"


@pytest.fixture(scope="module")
def template(initramfs):
    with ExitStack() as cleanup:
        booted = Vmm(cleanup).boot(initramfs, mib=192)
        assert booted.line() == "up"
        file = booted.snapshot(flat=True)
        booted.stop()
        yield file


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def guest(cleanup, template):
    return Vmm(cleanup).restore(template)


def join(guest, kind, number):
    """Hands the VMM one end of a new stream, and returns the other."""
    near, far = socket.socketpair()
    with far:
        socket.send_fds(guest.channel, [HEADER.pack(0, kind, 1, number)], [far.fileno()])
    near.settimeout(scaled(10))
    return guest.cleanup.enter_context(near)


def start(guest, job):
    stream = join(guest, CONNECT, PORT)
    stream.sendall(job)
    return stream


def read_all(stream):
    return b"".join(iter(lambda: stream.recv(MIB), b""))


def exchange(stream, data):
    def write():
        stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)

    with ThreadPoolExecutor() as pool:
        pool.submit(write)
        return read_all(stream)


def test_vsock_carries_megabytes_past_a_stalled_stream_and_after_half_close(guest):
    data = random.Random(1).randbytes(4 * MIB)
    stalled = start(guest, b"i")
    assert exchange(start(guest, b"e"), data) == data
    with open(ASSETS / "images/base.erofs", "rb") as image:
        assert read_all(stalled) == image.read(2 * MIB)


def test_vsock_keeps_many_streams_apart(guest):
    streams = [start(guest, b"e%d" % number) for number in range(40)]
    assert [exchange(stream, b"") for stream in streams] == [b"%d" % n for n in range(40)]
    assert read_all(join(guest, CONNECT, PORT + 1)) == b""


def test_the_guest_connects_to_the_host(guest):
    relay = start(guest, b"d")
    length, kind, _, token = HEADER.unpack(guest.channel.recv(HEADER.size))
    assert (kind, guest.channel.recv(length)) == (INCOMING, struct.pack("<I", 80))
    with join(guest, ACCEPT, token) as accepted:
        accepted.sendall(b"last words")
    assert read_all(relay) == b"last words"


def test_vsock_works_at_once_in_copies_made_in_mid_transfer(cleanup, template, guest):
    busy = start(guest, b"i")
    first = busy.recv(1)
    (clone,) = guest.fork()
    paused = Vmm(cleanup).restore(template, guest.snapshot(), paused=True)
    twice_restored = Vmm(cleanup).restore(template, paused.snapshot())
    for copy in clone, twice_restored:
        assert exchange(start(copy, b"e"), b"hello") == b"hello"
    assert len(first + read_all(busy)) == 2 * MIB


def test_rng_gives_random_bytes(guest):
    assert len(set(read_all(start(guest, b"r")))) > 100


def test_a_volume_keeps_what_the_guest_wrote(cleanup, initramfs):
    data = random.Random(2).randbytes(2 * MIB)
    volume = cleanup.enter_context(tempfile.TemporaryFile())
    volume.truncate(len(data))
    guest = Vmm(cleanup).boot(initramfs, volumes=[volume])
    assert guest.line() == "up"
    assert exchange(start(guest, b"v"), data) == b"stored"
    volume.seek(0)
    assert volume.read() == data


def own_mib(guest):
    status = Path(f"/proc/{guest.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) >> 10


def test_memory_that_the_guest_frees_returns_to_the_host(guest):
    with start(guest, b"m") as holder:
        assert holder.recv(4) == b"held"
        assert own_mib(guest) >= 96
    wait_until(lambda: own_mib(guest) < 48, "the memory is back")


def checksum(data):
    return -int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff


def udp_frame(payload):
    udp = struct.pack(">HHHH", PORT, PORT, 8 + len(payload), 0) + payload
    ip = struct.pack(">BBHIBBH", 0x45, 0, 20 + len(udp), 0, 64, 17, 0) + HOST_IP + GUEST_IP
    ip = ip[:10] + struct.pack(">H", checksum(ip)) + ip[12:]
    return GUEST_MAC + HOST_MAC + b"\x08\x00" + ip + udp


def test_net_echoes_frames_up_to_the_mtu_with_right_checksums(cleanup, template):
    guest = Vmm(cleanup)
    wire, guest.network = map(cleanup.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
    wire.settimeout(scaled(10))
    guest.restore(template)
    arp = struct.pack(">HHHBBH", 0x806, 1, 0x800, 6, 4, 1)
    wire.send(GUEST_MAC + HOST_MAC + arp + HOST_MAC + HOST_IP + bytes(6) + GUEST_IP)
    for size in [1, 1473, 9000, 65491, 65520 - 28] * 8:  # several times around the receive ring
        payload = random.Random(size).randbytes(size)
        wire.send(udp_frame(payload))
        while (reply := wire.recv(MIB))[12:14] != b"\x08\x00":
            pass
        udp = reply[34:]
        assert udp[8:] == payload
        assert checksum(GUEST_IP + HOST_IP + struct.pack(">HH", 17, len(udp)) + udp) == 0

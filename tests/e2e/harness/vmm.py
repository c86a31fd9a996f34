"""carrel-vmm by itself, driven as the supervisor would. See vmm/messages.h."""

import os
import select
import signal
import socket
import struct
import tempfile
from contextlib import ExitStack

from support.common import ASSETS, BUILD

from .channel import HEADER
from .waiting import scaled

BOOT, RESTORE, PAUSE, RESUME, SNAPSHOT, FORK, CLONE, CONNECT, ACCEPT, PROBE, RECORD = range(1, 12)
LAYERS = 14
DONE, FAILED, INCOMING, ENDED = range(100, 104)
CHANNEL_FD = 3


class Refused(Exception):
    pass


def send(channel, kind, data=b"", files=()):
    socket.send_fds(channel, [HEADER.pack(len(data), kind, len(files), 0) + data],
                    [file.fileno() for file in files])


class Vmm:
    """A new VMM, or with `for_clone` a place for a clone. The ExitStack `cleanup` ends it."""

    def __init__(self, cleanup, for_clone=False):
        self.cleanup, self.pid, self.output = cleanup, None, b""
        self.own = ExitStack()
        cleanup.callback(self.stop)
        self.channel, self.far_channel = map(self.own.enter_context, socket.socketpair())
        self.channel.settimeout(scaled(10))
        _, self.network = map(self.own.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.console, self.far_console = self._open(reader), self._open(writer, "wb")
        if not for_clone:
            self.pid = os.posix_spawn(BUILD / "carrel-vmm", ["carrel-vmm"], {}, file_actions=[
                (os.POSIX_SPAWN_DUP2, self.far_channel.fileno(), CHANNEL_FD)])
            self.far_channel.close()

    def _open(self, path, mode="rb"):
        return self.own.enter_context(open(path, mode, buffering=0))

    def stop(self):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        self.pid = None
        self.own.close()

    def receive(self):
        header = self.channel.recv(HEADER.size)
        assert header, "the VMM has gone"
        length, kind, _, _ = HEADER.unpack(header)
        return kind, self.channel.recv(length) if length else b""

    def _answer(self):
        kind, data = self.receive()
        if kind == FAILED:
            raise Refused(data.decode())
        assert kind == DONE, data
        return data

    def call(self, kind, data=b"", files=()):
        send(self.channel, kind, data, files)
        return self._answer()

    def _common(self):
        return [self._open("/dev/kvm", "r+b"), self.far_console, self.network,
                self._open(ASSETS / "images/base.erofs")]

    def boot(self, initramfs, mib=64, cpus=1, command_line="", volumes=()):
        request = struct.pack("<QII256s", mib << 20, cpus, len(volumes), command_line.encode())
        files = [self._open(ASSETS / "vmlinux"), self._open(initramfs)]
        for number, volume in enumerate(volumes):
            send(self.channel, LAYERS, bytes([number, True]), [volume])
        self.call(BOOT, request, self._common() + files)
        return self

    def restore(self, template, diff=None, advance_seconds=0, paused=False):
        request = struct.pack("<QI???x", advance_seconds * 10**9, 0, template, diff, paused)
        self.call(RESTORE, request, self._common() + [file for file in (template, diff) if file])
        return self

    def snapshot(self, flat=False, file=None):
        file = file or self.cleanup.enter_context(tempfile.TemporaryFile())
        with open(f"/proc/{self.pid}/pagemap", "rb") as pagemap:
            self.call(SNAPSHOT, struct.pack("???", flat, False, False) + b"{}", [file, pagemap])
        return file

    def record_working_set(self, template):
        with open(f"/proc/{self.pid}/pagemap", "rb") as pagemap:
            self.call(RECORD, files=[template, pagemap])

    def fork(self, count=1, paused=False):
        clones = [Vmm(self.cleanup, for_clone=True) for _ in range(count)]
        fork_server, far_end = socket.socketpair()
        with fork_server, far_end:
            self.call(FORK, files=[far_end])
            for clone in clones:
                send(fork_server, CLONE, struct.pack("??", clone is clones[-1], paused),
                     [clone.far_channel, clone.far_console, clone.network])
                clone.far_channel.close()
                (clone.pid,) = struct.unpack("<i", clone._answer())
        return clones

    def forget_output(self):
        self.console.read()
        self.output = b""

    def line(self):
        """The next line on the console."""
        while b"\n" not in self.output:
            ready, _, _ = select.select([self.console, self.channel], [], [], scaled(10))
            assert ready, f"the console is silent after {self.output}"
            assert self.console in ready, self.receive()
            self.output += self.console.read()
        line, self.output = self.output.split(b"\n", 1)
        return line.decode().strip()

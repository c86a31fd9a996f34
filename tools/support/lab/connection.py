"""The host's end of the lab's three serial ports. relay.c describes what crosses them."""

import os
import select
import signal
import socket
import struct
import threading
from contextlib import suppress
from types import FrameType

STDIN, STDOUT, STDERR, STATUS, STARTED = range(5)
HEADER = struct.Struct("<II")
MAX_PAYLOAD = 32768
PASSED_SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1,
                  signal.SIGUSR2]


class Connection:
    def __init__(self, *ports: socket.socket) -> None:
        """With no `ports`, it makes them, and `far_ends` are for the emulator."""
        pairs = [socket.socketpair() for _ in range(0 if ports else 3)]
        self.input, self.output, self.signals = ports or [ours for ours, _ in pairs]
        self.far_ends = [theirs for _, theirs in pairs]
        self.started = threading.Event()

    def send_signal(self, number: int, _frame: FrameType | None = None) -> None:
        """Never waits: an emulator that is stuck reads none, and must still be timed out."""
        with suppress(OSError):
            self.signals.send(bytes([number]), socket.MSG_DONTWAIT)

    def relay(self) -> int | None:
        """Passes everything through. Returns the exit status, or None if the lab died first."""
        with self.output.makefile("rb") as frames:
            while len(header := frames.read(HEADER.size)) == HEADER.size:
                kind, length = HEADER.unpack(header)
                payload = frames.read(length)
                if kind == STARTED:
                    self._start()
                elif kind == STATUS and payload:
                    return payload[0]
                elif kind in (STDOUT, STDERR):
                    self._write(kind, payload)
        return None

    def _start(self) -> None:
        # Until now a signal has had its usual effect, and QEMU dies with this process.
        for number in PASSED_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self.send_signal)
        # A background job that reads the terminal then gets an error, instead of being stopped.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        threading.Thread(target=self._feed, daemon=True).start()
        self.started.set()

    def _feed(self) -> None:
        with suppress(OSError):
            while chunk := read_stdin():
                self.input.sendall(HEADER.pack(STDIN, len(chunk)) + chunk)
            self.input.sendall(HEADER.pack(STDIN, 0))

    def _write(self, fd: int, data: bytes) -> None:
        try:
            while data:
                select.select([], [fd], [])
                data = data[os.write(fd, data):]
        except BrokenPipeError:
            self.send_signal(signal.SIGPIPE)


def read_stdin() -> bytes:
    try:
        select.select([STDIN], [], [])
        return os.read(STDIN, MAX_PAYLOAD)
    except OSError:
        return b""

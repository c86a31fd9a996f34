"""The carrel command on a pseudo-terminal, as a person at a keyboard has it."""

import fcntl
import os
import re
import select
import struct
import termios
import time

from .waiting import scaled, wait_until

PROMPT = rb"ready> "
SHELL = ["--env", "PS1=ready> ", "--", "busybox", "sh"]


class Terminal:
    """start() runs the command as the terminal's foreground job."""

    def __init__(self, rows=24, columns=80):
        self.master, self.slave = os.openpty()
        self.resize(rows, columns)
        self.modes = termios.tcgetattr(self.slave)
        self.unread = b""

    def start(self, carrel, *args, **options):
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        self.process = carrel.spawn(
            *args, **(streams | options), start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0))
        return self

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode() if isinstance(keys, str) else keys)

    def expect(self, pattern):
        """Reads until the bytes match, and returns all up to the end of the match."""
        deadline = time.monotonic() + scaled(15)
        while not (found := re.search(pattern, self.unread)):
            ready = select.select([self.master], [], [], max(deadline - time.monotonic(), 0))[0]
            assert ready, f"no {pattern!r} in {self.unread[-2000:]!r}"
            self.unread += os.read(self.master, 1 << 16)
        seen, self.unread = self.unread[:found.end()], self.unread[found.end():]
        return seen

    def enter(self, line):
        """What SHELL prints for a line."""
        self.type(f"{line}\r")
        return self.expect(b"\n" + PROMPT)

    @property
    def is_as_it_was(self):
        return termios.tcgetattr(self.slave) == self.modes

    def wait_until_raw(self):
        wait_until(lambda: not termios.tcgetattr(self.slave)[3] & termios.ICANON, "it is raw")

    def wait(self):
        """The exit status, once the terminal's modes are known to be back."""
        status = self.process.wait(scaled(30))
        assert self.is_as_it_was
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)

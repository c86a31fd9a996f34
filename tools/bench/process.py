"""A child process, started with as little of Python's own time as can be."""

import os
import select
import signal
import tempfile
from collections.abc import Mapping, Sequence

from support.common import Failure, Word, last_lines

TIME_SCALE = float(os.environ.get("CARREL_TIME_SCALE") or 1)
TIMEOUT_SECONDS = 60 * TIME_SCALE


class Process:
    """`command` starts with a full path. `passed` become its descriptors from 3 on. Leaving a
    `with` block kills it."""

    def __init__(self, command: Sequence[Word], environment: Mapping[str, str],
                 passed: Sequence[int] = ()):
        self.name = os.path.basename(command[0])
        self.command, self.environment = [str(word) for word in command], environment
        self.errors = tempfile.TemporaryFile()
        their_input, self.input = os.pipe()
        self.output, their_output = os.pipe()
        self.theirs = [their_input, their_output]
        fds = [*self.theirs, self.errors.fileno(), *passed]
        # By way of numbers above them all, so that placing one does not overwrite another.
        spare = max(fds) + len(fds)
        self.actions: list[tuple[int, ...]] = [
            *((os.POSIX_SPAWN_DUP2, fd, spare + n) for n, fd in enumerate(fds)),
            *((os.POSIX_SPAWN_DUP2, spare + n, n) for n in range(len(fds))),
            *((os.POSIX_SPAWN_CLOSE, spare + n) for n in range(len(fds)))]
        self.poll = select.poll()
        self.poll.register(self.output)
        self.unread = b""
        self.pid = 0

    def start(self) -> None:
        self.pid = os.posix_spawn(self.command[0], self.command, self.environment,
                                  file_actions=self.actions, setsigdef=[signal.SIGPIPE])
        while self.theirs:
            os.close(self.theirs.pop())

    def failure(self, what: str) -> Failure:
        self.errors.seek(0)
        said = (self.unread + self.errors.read()).decode(errors="replace")
        return Failure(f"{self.name} {what}: {last_lines(said, 5) or 'it gave no reason'}")

    def write(self, text: str) -> None:
        os.write(self.input, text.encode())

    def read_more(self) -> bool:
        if not self.poll.poll(1000 * TIMEOUT_SECONDS):
            raise self.failure("does not answer")
        more = os.read(self.output, 1 << 16)
        self.unread += more
        return bool(more)

    def read_line(self) -> str:
        while b"\n" not in self.unread:
            if not self.read_more():
                raise self.failure("ended early")
        line, _, self.unread = self.unread.partition(b"\n")
        return line.decode(errors="replace").rstrip("\r")

    def expect(self, wanted: str) -> None:
        if (line := self.read_line()) != wanted:
            raise self.failure(f"printed {line!r} in place of {wanted!r}")

    def close_input(self) -> None:
        """Leaves it at its end, for a program that would read it."""
        null = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null, self.input, inheritable=False)
        os.close(null)

    def finish(self) -> str:
        """Waits for a successful exit, and returns the output that has not been read."""
        while self.read_more():
            pass
        _, status = os.waitpid(self.pid, 0)
        self.pid = 0
        if status != 0:
            raise self.failure("failed")
        return self.unread.decode(errors="replace")

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        for fd in (*self.theirs, self.input, self.output):
            os.close(fd)
        self.errors.close()

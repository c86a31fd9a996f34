"""Runs the carrel command: $CARREL, or else the one on the PATH."""

import fcntl
import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO

from .errors import BadRequest, Error
from .rpc import Json
from .waiting import Lines, ready

Spec = Mapping[str, Any] | str | os.PathLike[str]

STATUS_BAD_USAGE, STATUS_FAILED = 2, 125


def _spawn(words: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    program = os.environ.get("CARREL") or "carrel"
    try:
        return subprocess.Popen([program, *words], **options)
    except OSError as error:
        raise Error(f"cannot run {program!r}: {error.strerror}; install Carrel, or set $CARREL to "
                    "its path") from None
    except ValueError as error:
        raise BadRequest(f"a command cannot take that text: {error}") from None


async def _wait(process: subprocess.Popen[bytes]) -> int:
    if process.poll() is None:
        fd = os.pidfd_open(process.pid)
        try:
            await ready(fd)
        finally:
            os.close(fd)
    return process.wait()


def _scratch(content: bytes = b"") -> BinaryIO:
    file = open(os.memfd_create("carrel"), "w+b", buffering=0)
    file.write(content)
    file.seek(0)
    return file


def _error_from(stderr: bytes, kind: type[Error] = Error) -> Error:
    lines = stderr.decode(errors="replace").splitlines() or ["carrel ended with no message"]
    return kind(lines[-1].partition(": ")[2] or lines[-1])


async def command(*words: str) -> bytes:
    """What it prints."""
    with _scratch() as stdout, _scratch() as stderr:
        with _spawn(words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr) as process:
            try:
                status = await _wait(process)
            finally:
                process.kill()
        output = stderr if status else stdout
        output.seek(0)
        if status:
            raise _error_from(output.read(), BadRequest if status == STATUS_BAD_USAGE else Error)
        return output.read()


class Supervisor:
    """A `carrel run`. Unless it is detached, it ends with this process, even on kill -9.

    It holds the reading end of a pipe, and the kernel is asked to send it SIGTERM when the other
    end closes. A parent-death signal would come as soon as the *thread* that started it ends.
    """

    id: str
    tenant: str

    def __init__(self, words: Sequence[str], spec: Spec | None, detach: bool) -> None:
        self._held_end = -1
        with ExitStack() as ours:
            stdin: BinaryIO | int = subprocess.DEVNULL
            passed: list[int] = []
            if isinstance(spec, Mapping):
                text = json.dumps(dict(spec), default=os.fspath)
                stdin = ours.enter_context(_scratch(text.encode()))
                words = [*words, "--spec=-"]
            elif spec is not None:
                words = [*words, f"--spec={os.fspath(spec)}"]
                passed += map(int, re.findall(r"^/dev/fd/(\d+)$", os.fspath(spec)))
            far_end, near_end = os.pipe()
            ours.callback(os.close, far_end)
            ours.callback(os.close, near_end)
            self._process = _spawn(
                ["run", "--events=/dev/stderr", *words, *["--detach"] * detach], stdin=stdin,
                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, pass_fds=[far_end, *passed],
                start_new_session=True)
            if not detach:
                self._held_end = os.dup(near_end)
                fcntl.fcntl(far_end, fcntl.F_SETOWN, self._process.pid)
                fcntl.fcntl(far_end, fcntl.F_SETSIG, signal.SIGTERM)
                fcntl.fcntl(far_end, fcntl.F_SETFL, os.O_ASYNC)

    async def until_ready(self) -> None:
        """From then on its stderr goes nowhere, since a note there may quote a page."""
        assert self._process.stderr
        with self._process.stderr as stderr:
            lines, said = Lines(stderr.fileno()), b""
            while line := await lines.next():
                event: Json = json.loads(line) if line.startswith(b"{") else {}
                said = said if event else line
                if event.get("event") == "ready":
                    self.id, self.tenant = event["session"], event["tenant"]
                    break
        if not line or self._held_end < 0:
            await _wait(self._process)
        if not line:
            raise _error_from(said)

    async def end(self) -> bool:
        """Stops each session of the tree. Returns False if Carrel failed in doing so."""
        running = self._process.poll() is None
        if self._held_end >= 0:
            self._process.terminate()  # A fork of this process may hold the pipe too.
            os.close(self._held_end)
            self._held_end = -1
        return await _wait(self._process) != STATUS_FAILED or not running

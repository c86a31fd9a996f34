"""Runs the carrel command in a home of its own."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from support.common import BUILD
from support.warm import snapshot_path

from .session import Session
from .waiting import scaled, wait_until


@dataclass
class Result:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self):
        """stdout without the white space around it."""
        return self.stdout.decode().strip()

    @property
    def error(self):
        """The one line on stderr. Fails the test if there are none or several."""
        lines = self.stderr.decode().splitlines()
        assert len(lines) == 1, f"expected one line on stderr: {lines}"
        return lines[0]

    def json(self):
        return json.loads(self.stdout)

    def json_lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


class Carrel:
    """carrel("ls", "--json") runs the command. Leaving a `with` block ends all that it started."""

    def __init__(self):
        # Not pytest's tmp_path, which is too long for a socket's address.
        self.folder = Path(tempfile.mkdtemp(prefix="carrel-"))
        self.home = self.folder / "home"
        self.home.mkdir(mode=0o700)
        self.program = BUILD / "carrel"
        self.env = {**os.environ, "CARREL_HOME": str(self.home)}
        self._children = []

    def __call__(self, *args, status=0, input=b"", env=None, timeout=30):
        """Fails the test unless the exit status is `status`; None accepts any."""
        words = [str(word) for word in args]
        done = subprocess.run([self.program, *words], capture_output=True, timeout=scaled(timeout),
                              input=input.encode() if isinstance(input, str) else input,
                              env=self.env | (env or {}))
        assert status in (None, done.returncode), (
            f"carrel {shlex.join(words)} exited {done.returncode}, not {status}\n"
            f"stdout: {done.stdout[-2000:]!r}\nstderr: {done.stderr.decode(errors='replace')}")
        return Result(done.returncode, done.stdout, done.stderr)

    def spawn(self, *args, env=None, **options):
        """The command in the background, as a Popen with a pipe for each stream."""
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        child = subprocess.Popen([self.program, *map(str, args)], env=self.env | (env or {}),
                                 **(streams | options))
        self._children.append(child)
        return child

    def run_under(self, *wrapper):
        """Has every later command start by way of that one, such as setpriv."""
        script = Path(tempfile.mkdtemp(dir=self.folder), "carrel")
        words = shlex.join(map(str, [*wrapper, self.program]))
        script.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        script.chmod(0o755)
        self.program = script

    def write_spec(self, spec):
        with tempfile.NamedTemporaryFile("w", suffix=".json", dir=self.folder,
                                         delete=False) as file:
            json.dump(spec, file)
        return Path(file.name)

    def start(self, *flags, spec=None, env=None, timeout=30):
        """carrel run --detach, with the flags and the spec, a dict."""
        flags = [str(flag) for flag in flags]
        tenant = (spec or {}).get("tenant", "default")
        if "--tenant" in flags:
            tenant = flags[flags.index("--tenant") + 1]
        if spec is not None:
            flags = ["--spec", self.write_spec(spec), *flags]
        return Session(self, self("run", "--detach", *flags, env=env, timeout=timeout).text, tenant)

    def add_template(self, template, tenant="default"):
        """Makes a template fixture's file a snapshot in this home, and returns its name.
        It is a hard link: copy the file before damaging it."""
        path = snapshot_path(self.home, template.name, tenant)
        if not path.exists():
            for folder in reversed(path.parents[:3]):
                folder.mkdir(mode=0o700, exist_ok=True)
            os.link(template, path)
        return template.name

    def restore(self, template, *flags, spec=None, **options):
        name = self.add_template(template, (spec or {}).get("tenant", "default"))
        return self.start("--from", name, *flags, spec=spec, **options)

    def processes(self):
        """The ids of the live processes that were started with this home: supervisors and
        commands. Helpers have no environment, and die with their supervisor."""
        mark = f"CARREL_HOME={self.home}".encode()
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environment:
                if mark in environment.read().split(b"\0") and int(pid) != os.getpid():
                    found.append(int(pid))
        return found

    def _kill_all(self):
        left = self.processes()
        for pid in left:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not left

    def __enter__(self):
        return self

    def __exit__(self, *_):
        wait_until(self._kill_all, "the test's processes have ended")
        for child in self._children:
            with suppress(BrokenPipeError), child:
                child.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

"""Carrel, driven as a user drives it: by its command, and by its control socket."""

import json
import os
import shutil
import socket
from pathlib import Path
from typing import Any

from support import warm
from support.common import ASSETS, BUILD, Failure, Word

from .meters import Meter, Reading, clock, since
from .process import TIMEOUT_SECONDS, Process

# Should the benchmark be killed, its sessions end by themselves.
LIFETIME = ["--timeout", "1h"]


def base(memory: str = "256M") -> list[Word]:
    return ["--image", "base", "--cpus", "1", "--memory", memory]


class Carrel:
    """A copy of the build with a home of its own. In the lab the checkout is a network file system,
    whose speed would otherwise be part of every figure."""

    def __init__(self, folder: Path):
        self.programs, self.home = folder / "build", folder / "home"
        self.kernel = self.programs / "assets/vmlinux"
        self.image = self.programs / "assets/images/base.erofs"
        self.initramfs = self.programs / "initramfs.cpio"
        self.image.parent.mkdir(parents=True)
        for source in (*BUILD.glob("carrel*"), BUILD / self.initramfs.name):
            if source.is_file():
                shutil.copy(source, self.programs)
        shutil.copy(ASSETS / "vmlinux", self.kernel)
        shutil.copy(ASSETS / "images/base.erofs", self.image)
        self.image.with_stem("browser").symlink_to(ASSETS / "images/browser.erofs")
        self.environment = {"CARREL_HOME": str(self.home),
                            "CARREL_TIME_SCALE": os.environ.get("CARREL_TIME_SCALE", "1")}
        self.sessions: list[str] = []

    def process(self, *arguments: Word) -> Process:
        return Process([self.programs / "carrel", *arguments], self.environment)

    def command(self, *arguments: Word) -> str:
        with self.process(*arguments) as process:
            process.start()
            return process.finish()

    def new_sessions(self, meter: Meter, *arguments: Word) -> tuple[list[str], Reading]:
        """The ids are printed once each guest has answered that it has a new seed and the time."""
        with self.process(*arguments) as process:
            start = meter()
            process.start()
            sessions = [process.read_line()]
            reading = since(start, meter)
            sessions += process.finish().split()
        self.sessions += sessions
        return sessions, reading

    def start(self, *options: Word, meter: Meter = clock) -> tuple[str, Reading]:
        (session,), reading = self.new_sessions(meter, "run", "--detach", *LIFETIME, *options)
        return session, reading

    def forks(self, parent: str, count: int, meter: Meter = clock,
              paused: bool = False) -> tuple[list[str], Reading]:
        return self.new_sessions(meter, "fork", parent, "--count", str(count),
                                 *["--paused"] * paused)

    def stop(self, *sessions: str) -> None:
        self.sessions = [session for session in self.sessions if session not in sessions]
        if sessions:
            self.command("stop", *sessions)

    def inspect(self, session: str) -> Any:
        return json.loads(self.command("inspect", session, "--json"))

    def template(self, memory: str = "256M") -> Path:
        """Of a booted `base`. The file's name is the snapshot's."""
        path = warm.snapshot_path(self.home, f"base-{memory.lower()}")
        if not path.exists():
            session, _ = self.start(*base(memory))
            self.command("snapshot", "create", session, path.name)
            self.stop(session)
        return path

    def browser_template(self) -> Path:
        path = warm.snapshot_path(self.home, warm.NAME)
        if not path.exists():
            self.command("ls")  # Makes the home, with the modes that Carrel gives it.
            warm.install(path)
        return path


class Control:
    """A session's control socket."""

    def __init__(self, carrel: Carrel, session: str):
        self.path = carrel.inspect(session)["control_socket"]

    def call(self, method: str, **params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        with socket.socket(socket.AF_UNIX) as stream, stream.makefile("rb") as replies:
            stream.settimeout(TIMEOUT_SECONDS)
            stream.connect(self.path)
            stream.sendall(json.dumps(request).encode() + b"\n")
            reply = json.loads(replies.readline() or '{"error": {"message": "no reply"}}')
        if "error" in reply:
            raise Failure(f"{method} failed: {reply['error']['message']}")
        return reply["result"]

    def run(self, *command: str) -> str:
        result = self.call("exec", argv=command)
        if result["status"] != 0:
            raise Failure(f"{command[0]} failed in Carrel's guest: {result['stderr']}")
        return str(result["stdout"])

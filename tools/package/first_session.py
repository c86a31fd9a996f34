"""usage: first_session.py PREFIX

Types the README's first session into the Carrel that is installed in PREFIX, prints what it says,
and fails unless that is what the README shows. The template is made only if it is missing.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

RANDOM_ID = re.compile(r"\b[0-9a-f]{12}\b")
VARYING = re.compile(r"^\[\d+\]|[\d.]+ [KM]iB$", re.MULTILINE)  # Handles, and private memory.
SERVER_SECONDS = 60


def blocks_of(readme: Path) -> list[list[tuple[str, str]]]:
    """For each transcript, its commands, each with the output that is shown."""
    return [re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", block, re.MULTILINE)
            for block in re.findall(r"```console\n(.*?)```", readme.read_text(), re.DOTALL)]


def comparable(output: str) -> list[list[str]]:
    return [line.split() for line in VARYING.sub("N", output).splitlines()]


def await_port(port: int) -> None:
    for _ in range(SERVER_SECONDS * 10):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)


class Terminal:
    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.ids: dict[str, str] = {}  # The README's, and this run's for each.
        self.differences = 0

    def ours(self, text: str) -> str:
        return RANDOM_ID.sub(lambda found: self.ids.get(found[0], found[0]), text)

    def output_of(self, command: str, shown: str) -> str:
        if command.startswith("cat "):
            Path(command.split()[1]).write_text(shown)
        if not command.endswith("&"):
            return subprocess.run(command, shell=True, text=True, stdin=subprocess.DEVNULL,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
        server = self.cleanup.enter_context(subprocess.Popen(f"exec {command[:-1]}", shell=True))
        self.cleanup.callback(server.kill)
        await_port(next(int(word) for word in command.split() if word.isdecimal()))
        return ""

    def type(self, command: str, shown: str) -> None:
        print(f"$ {self.ours(command)}", flush=True)
        output = self.output_of(self.ours(command), shown)
        print(output, end="", flush=True)
        self.ids = dict(zip(RANDOM_ID.findall(shown), RANDOM_ID.findall(output))) | self.ids
        if comparable(output) != comparable(self.ours(shown)):
            print(f"THE README SHOWS:\n{shown}", flush=True)
            self.differences += 1


def ask(*words: str) -> str:
    return subprocess.run(["carrel", *words], text=True, stdout=subprocess.PIPE).stdout


def stop_what_is_left() -> None:
    for session in json.loads(ask("ls", "--json")):
        ask("stop", session["id"])


def main(prefix: Path) -> int:
    os.environ["PATH"] = f"{prefix}/bin:{os.defpath}"
    report = json.loads(ask("doctor", "--json"))
    helper = Path(report["checks"]["carrel-vmm"]["detail"])
    if os.getuid() == 0 or not report["ok"] or not helper.is_relative_to(prefix):
        sys.exit(f"this needs an ordinary user, and a working Carrel in {prefix}:\n{ask('doctor')}")
    template, task = blocks_of(prefix / "share/doc/carrel/README.md")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        os.chdir(folder)
        cleanup.callback(stop_what_is_left)
        terminal = Terminal(cleanup)
        has_template = json.loads(ask("snapshot", "ls", "--json"))
        for command, shown in task if has_template else template + task:
            terminal.type(command, shown)
        if terminal.differences:
            print("THE SHOP'S LOGS:", ask("audit", "shop", "--tree"), ask("logs", "shop"), sep="\n")
    return 1 if terminal.differences else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)

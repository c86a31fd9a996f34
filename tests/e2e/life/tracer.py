"""The table of steps, and a host whose supervisors report each move. See traced_life.c."""

import shutil
import socket
import subprocess
import threading
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

from harness import BUILD, disk_files
from harness.standin import StandIn

PROGRAM = BUILD / "tests/e2e/life/carrel"
Step = namedtuple("Step", "state operation copy moves")
Move = namedtuple("Move", "before event after")


def table():
    lines = subprocess.check_output([PROGRAM], env={"LIFE_TABLE": "1"}, text=True).splitlines()
    return {name: Step(state, operation, copy, dict(move.split(":") for move in moves))
            for name, state, operation, copy, *moves in map(str.split, lines)}


def all_moves():
    return {Move(name, event, after)
            for name, step in table().items() for event, after in step.moves.items()}


class TracedHost(StandIn):
    """Its guests are versioned_vmm.py's. `moves` has each move that its sessions have made."""

    def __init__(self):
        super().__init__()
        self.moves, self._trigger = [], None
        shutil.copy(PROGRAM, self.program)
        shutil.copy(disk_files.__file__, self.programs)
        self.wrap_vmm(Path(__file__).with_name("versioned_vmm.py"))
        self.env["LIFE_TRACE"] = str(self.programs / "ports/trace")
        listener = self._bind("trace")
        self._guest.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._serve, args=[listener], daemon=True).start()

    def on_entering(self, session, step, act):
        """Calls act(supervisor's pid) the next time, while the supervisor stands still. If that
        returns "crash", the session fails there. Returns an Event that is set afterwards."""
        self._trigger = (session, step, act, threading.Event())
        return self._trigger[-1]

    def _serve(self, listener):
        with suppress(OSError):
            while True:
                with listener.accept()[0] as supervisor, suppress(ConnectionError):
                    supervisor.sendall(self._note(*supervisor.makefile().readline().split()))

    def _note(self, session, before, event, after, pid):
        self.moves.append(Move(before, event, after))
        if not self._trigger or self._trigger[:2] != (session, after):
            return b"."
        (*_, act, acted), self._trigger = self._trigger, None
        verdict = act(int(pid))
        acted.set()
        return b"c" if verdict == "crash" else b"."

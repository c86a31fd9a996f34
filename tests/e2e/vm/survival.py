"""What the tests of snapshots, forks and sleep share: a guest with something to lose, and a view
of a session's processes from the host."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, wait_until
from support.warm import snapshot_path

WITNESS = "/tmp/witness"  # tests/snapshot/witness.c
EXAMINE = f"{WITNESS} pulse && exec md5sum /tmp/kept"


def install_witness(session):
    session.sh(f"cat >{WITNESS} && chmod +x {WITNESS}",
               input=(BUILD / "tests/snapshot/witness").read_bytes())


@dataclass
class Life:
    """A random file and a running process with a timer on each vCPU."""

    signs: str

    @classmethod
    def start(cls, session):
        install_witness(session)
        return cls(session.sh(f"head -c 262144 /dev/urandom >/tmp/kept; {WITNESS} start; "
                              + EXAMINE))

    def check(self, session):
        assert session.sh(EXAMINE) == self.signs


def stored(carrel, name):
    return snapshot_path(carrel.home, name)


def snapshots(carrel):
    return {row["name"]: row for row in carrel("snapshot", "ls", "--json").json()}


def states(carrel):
    return {row["id"]: row["state"] for row in carrel("ls", "--json").json()}


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}


def resume(session, *flags, spec=None):
    if spec is None and not flags:
        session.command("resume")
    else:
        assert session.carrel.start("--resume", session, *flags, spec=spec).id == session.id


def sleep_and_wake(session, spec=None):
    session.command("suspend")
    resume(session, spec=spec)


def replace_by_fork(session, *flags):
    (fork,) = session.fork(1, *flags)
    session.stop()
    return fork


def supervisor_of(session):
    return session.inspect()["pid"]


def status_of(pid):
    """/proc/PID/status as a dict, which is empty once the process has ended."""
    with suppress(OSError):
        fields = dict(re.findall(r"(\w+):\s*(.*)", Path(f"/proc/{pid}/status").read_text()))
        return {} if fields["State"][0] in "ZX" and fields["Threads"] == "1" else fields
    return {}


def kib(pid, field):
    return int(status_of(pid)[field].split()[0])


def children_of(supervisor, name=None):
    found = ((int(pid), status_of(pid)) for pid in os.listdir("/proc") if pid.isdigit())
    return {pid for pid, status in found
            if status.get("PPid") == str(supervisor) and name in (None, status["Name"])}


def vmm_of(session):
    return session.inspect()["vmm_pid"]


def wait_for_end(pids):
    wait_until(lambda: not any(map(status_of, pids)), f"the processes {pids} have ended")


def guest_memory_address(vmm, size):
    for line in Path(f"/proc/{vmm}/maps").read_text().splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        if end - start == size:
            return start
    raise AssertionError(f"no mapping of {size} bytes")

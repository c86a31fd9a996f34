"""tools/lab passes everything through its emulated host, and leaves nothing running."""

import os
import random
import select
import signal
import subprocess
from pathlib import Path

from harness import CHECKOUT
from support.lab import emulator
from support.lab.connection import Connection
from support.lab.emulator import Watchdog

LAB = CHECKOUT / "tools/lab"
EMULATE = os.environ | {"CARREL_LAB_EMULATE": "1", "CARREL_LAB_KEEP": "0"}


def test_arguments_streams_and_status_pass_through():
    data = random.Random(1).randbytes(1 << 20)
    words = [b"", b"two words", b"'\"$(x)\\\n*", b"\xff\xfe", b"A=b"]
    script = 'test -c /dev/kvm && cat; printf "<%s>" "$PWD" "$@" >&2; sleep 999 & exit 7'
    done = subprocess.run([LAB, "sh", "-c", script, "sh", *words], input=data, env=EMULATE,
                          capture_output=True, timeout=300)
    assert done.stderr.endswith(b"".join(b"<%s>" % word for word in [bytes(CHECKOUT), *words]))
    assert done.stdout == data
    assert done.returncode == 7


def test_a_signal_reaches_the_command_and_a_killed_lab_leaves_no_qemu():
    script = "trap 'echo interrupted' INT; echo ready; while :; do sleep 1; done"
    with subprocess.Popen([LAB, "sh", "-c", script], env=EMULATE, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as lab:
        try:
            assert lab.stdout.readline() == b"ready\n"
            qemu = os.pidfd_open(int(Path(f"/proc/{lab.pid}/task/{lab.pid}/children").read_text()))
            lab.send_signal(signal.SIGINT)
            assert lab.stdout.readline() == b"interrupted\n"
        finally:
            lab.kill()
    assert select.select([qemu], [], [], 30)[0]
    os.close(qemu)


def test_a_command_that_runs_too_long_is_ended():
    done = subprocess.run([LAB, "sleep", "999"], env=EMULATE | {"CARREL_LAB_TIMEOUT": "1"},
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    assert (done.returncode, done.stdout) == (124, b"")
    assert b"timed out after 1 s" in done.stderr


def test_the_watchdog_sends_signal_0_to_wake_a_halted_emulator():
    connection = Connection()
    connection.started.set()
    port = connection.far_ends[-1]
    port.settimeout(30)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as still:
        watchdog = Watchdog(still, connection, 0)
        watchdog.start()
        assert port.recv(1) == b"\0"
        watchdog.finished.set()
        watchdog.join()
        assert still.poll() is None and not watchdog.timed_out


def test_the_watchdog_ends_an_emulator_that_reads_nothing(monkeypatch):
    monkeypatch.setattr(emulator, "NUDGE_SECONDS", 0)
    monkeypatch.setattr(emulator, "GRACE_SECONDS", 0)
    connection = Connection()
    connection.started.set()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stuck:
        watchdog = Watchdog(stuck, connection, 0.5)
        watchdog.start()
        assert stuck.wait(30) == -signal.SIGKILL and watchdog.timed_out

"""exec -it and run -it through a pseudo-terminal, with the guest's side as a plain process."""

import os
import re
import signal
import subprocess

import pytest
from harness import Carrel, RpcError, scaled, wait_until
from harness.standin import StandIn
from harness.terminal import PROMPT, SHELL, Terminal


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        carrel.start_jobs()
        yield carrel


@pytest.fixture
def guest(carrel):
    return carrel.boot()


@pytest.fixture
def terminal():
    with Terminal(rows=31, columns=97) as terminal:
        yield terminal


def test_a_shell_has_job_control_and_follows_the_terminal(guest, terminal):
    terminal.start(guest.carrel, "exec", "-it", guest, *SHELL, env={"TERM": "vt220"})
    assert b"job control" not in terminal.expect(PROMPT)
    assert b"\n31 97\r\nvt220\r\n" in terminal.enter("stty size; echo $TERM")
    terminal.type("sh -c 'trap \"stty size\" WINCH; echo up$((1+1)); while :; do read x; done'\r")
    terminal.expect(b"up2")
    terminal.resize(50, 132)
    terminal.expect(b"50 132\r\n")
    terminal.type("\x1a")
    assert b"Stopped" in terminal.expect(PROMPT)
    terminal.type("kill -9 %1; sh -c 'echo up$((1+2)); exec sleep 1000'\r")
    terminal.expect(b"up3")
    terminal.type("\x03")
    terminal.expect(PROMPT)
    assert b"status 130" in terminal.enter("echo status $?")
    terminal.type("exit 42\r")
    assert terminal.wait() == 42


def test_every_byte_passes_both_ways_and_the_last_output_is_kept(guest, terminal):
    script = "stty raw -echo; echo go; head -c 256; seq 20000"
    terminal.start(guest.carrel, "exec", "-t", guest, "sh", "-c", script)
    terminal.expect(b"go\n")
    terminal.type(bytes(range(256)))
    counted = b"".join(b"%d\n" % number for number in range(1, 20001))
    assert terminal.expect(b"\n20000\n") == bytes(range(256)) + counted
    assert terminal.wait() == 0


def test_with_t_alone_input_may_be_a_pipe(guest, terminal):
    script = "test -t 0 && stty size && wc -c"
    terminal.start(guest.carrel, "exec", "-t", guest, "sh", "-c", script, stdin=subprocess.PIPE)
    terminal.expect(b"31 97")
    terminal.process.communicate(b"one\ntwo", timeout=scaled(15))
    terminal.expect(b"7\r\n")
    assert terminal.wait() == 0


def test_without_t_a_guests_output_does_not_command_the_terminal(guest, terminal):
    script = r"printf '\033]52;c;eA==\007\302\2332J caf\303\251 \342\200\234\tend\n'"
    terminal.start(guest.carrel, "exec", guest, "sh", "-c", script)
    assert terminal.expect(b"end").decode() == "?]52;c;eA==?¿2J café “\tend"
    assert guest.exec("sh", "-c", script).stdout.startswith(b"\033]52;c;eA==\007\302\233")


def test_with_i_alone_there_is_no_terminal(guest, terminal):
    terminal.start(guest.carrel, "exec", "-i", guest, "sh", "-c", "tty; tr a-z A-Z")
    terminal.expect(b"not a tty")
    assert terminal.is_as_it_was
    terminal.type("typed\r\x04")
    terminal.expect(b"TYPED")
    assert terminal.wait() == 0


@pytest.mark.parametrize("verb", ["exec", "run"])
@pytest.mark.parametrize("name, status", [("TERM", 143), ("HUP", 129), ("ALRM", -signal.SIGALRM)])
def test_a_signal_that_ends_carrel_gives_the_terminal_back(carrel, terminal, verb, name, status):
    words = ["exec", carrel.boot()] if verb == "exec" else ["run", "--memory", "64M"]
    terminal.start(carrel, *words, "-it", *SHELL).expect(PROMPT)
    assert not terminal.is_as_it_was
    terminal.process.send_signal(signal.Signals[f"SIG{name}"])
    assert terminal.wait() == status


def test_what_is_in_front_gets_a_signal_and_ends_with_exec(guest, terminal):
    def start_sleeping():
        terminal.type("sh -c 'echo pid $$; exec sleep 1000'\r")
        return re.search(rb"pid (\d+)", terminal.expect(rb"pid \d+\r"))[1].decode()

    def has_ended(pid):
        return not os.path.exists(f"/proc/{pid}/exe")

    terminal.start(guest.carrel, "exec", "-it", guest, *SHELL).expect(PROMPT)
    first = start_sleeping()
    terminal.process.send_signal(signal.SIGUSR1)
    terminal.expect(PROMPT)
    assert has_ended(first)
    second = start_sleeping()
    terminal.process.kill()
    wait_until(lambda: has_ended(second), "sleep has ended")


def test_a_stopped_exec_gives_the_terminal_back_until_it_continues(guest, terminal):
    terminal.start(guest.carrel, "exec", "-it", guest, *SHELL).expect(PROMPT)
    terminal.process.send_signal(signal.SIGTSTP)
    os.waitpid(terminal.process.pid, os.WUNTRACED)
    assert terminal.is_as_it_was
    terminal.process.send_signal(signal.SIGCONT)
    terminal.wait_until_raw()
    terminal.type("\x04")
    assert terminal.wait() == 0


@pytest.mark.parametrize("verb", ["exec", "run"])
def test_a_command_that_cannot_run_is_named_on_a_line_of_its_own(carrel, terminal, verb):
    words = ["exec", carrel.boot()] if verb == "exec" else ["run", "--memory", "64M"]
    assert terminal.start(carrel, *words, "-it", "no-such-program").wait() == 127
    terminal.expect(b"^carrel: cannot run 'no-such-program'[^\n]*\r\n")


def test_the_socket_gives_a_terminal_and_resizes_it(guest, tmp_path):
    script = f"trap 'stty size >&2; exit' WINCH; echo $TERM; stty size; touch {tmp_path}/up"
    with guest.control() as control:
        call = control.send("exec", argv=["sh", "-c", f"{script}; while sleep 0.05; do :; done"],
                            terminal={"rows": 5})
        wait_until((tmp_path / "up").exists, "it runs")
        control.call("exec.resize", rows=6, columns=7)
        assert control.result(call) == {"status": 0, "stdout": "xterm\r\n5 80\r\n6 7\r\n",
                                        "stderr": ""}
        with pytest.raises(RpcError, match="terminal.rows"):
            control.call("exec", argv=["true"], terminal={"rows": 0})


def test_a_shell_that_is_kept_outlives_the_loss_of_its_terminal(carrel, terminal):
    with Terminal() as lost:
        lost.start(carrel, "run", "-it", "--memory", "64M", "--name", "kept", "--on-exit",
                   "suspend", *SHELL).expect(PROMPT)
        lost.enter("kept=$((6*7))")
    assert lost.process.wait(scaled(30)) == 0
    terminal.start(carrel, "run", "-it", "--resume", "kept").wait_until_raw()
    assert b"31 97\r\n42\r\n" in terminal.enter("stty size; echo $kept")
    terminal.type("exit 9\r")
    assert terminal.wait() == 9


@pytest.mark.parametrize("words, cause", [
    (["exec", "-t", "a", "sh"], "neither standard input nor output is one"),
    (["run", "-it", "sh"], "standard input is not one"),
    (["run", "-it", "--detach", "sh"], "carrel exec -it"), (["exec", "-itx", "a", "sh"], "'-itx'"),
    (["exec", "a", "-u"], "--user needs a value")])
def test_a_terminal_that_is_not_there_gets_one_line(words, cause):
    with Carrel() as carrel:
        assert cause in carrel(*words, status=125).error

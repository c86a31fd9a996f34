"""exec -it and run -it in a real guest. host/test_exec_terminal.py has the rest."""

from harness import wait_until
from harness.terminal import PROMPT, SHELL, Terminal


def test_shells_last_through_sleep_a_fork_and_a_suspension(carrel, base_template):
    def is_idle():
        return carrel("inspect", "shell", "--json").json()["state"] == "idle"

    with Terminal(31, 97) as first, Terminal() as second:
        first.start(carrel, "run", "-it", "--from", carrel.add_template(base_template), "--name",
                    "shell", "--idle-after", "2s", "-e", "PS1=ready> ", env={"TERM": "vt220"})
        assert b"job control" not in first.expect(PROMPT)
        assert b"/dev/pts/0\r\n31 97\r\nvt220\r\n" in first.enter(
            "kept=$((6*7)); tty; stty size; echo $TERM")
        second.start(carrel, "exec", "-itu", "nobody", "shell", *SHELL).expect(PROMPT)
        second.type("sh -c 'id -un >/dev/tty; exec sleep 1000'\r")
        second.expect(b"nobody\r\n")
        wait_until(is_idle, "it sleeps")

        second.type("\x03")
        second.expect(PROMPT)
        fork = carrel("fork", "shell").text
        first.resize(40, 100)
        second.resize(41, 101)
        assert b"130\r\n41 101\r\n" in second.enter("echo $?; stty size")
        assert b"40 100\r\n42\r\n" in first.enter("stty size; echo $kept")
        carrel("stop", fork)
        carrel("suspend", "shell")
        assert (first.wait(), second.wait()) == (0, 125)
        second.expect(b"was suspended\r\n")

    with Terminal(20, 60) as third:
        third.start(carrel, "run", "-it", "--resume", "shell").wait_until_raw()
        assert b"20 60\r\n42\r\n" in third.enter("stty size; echo $kept")
        third.type("exit 9\r")
        assert third.wait() == 9

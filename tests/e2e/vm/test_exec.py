"""carrel exec and carrel cp, in one shared session."""

import random
import signal

import pytest
from harness import scaled, wait_until

NOISE = random.Random(1).randbytes(3 << 20)


@pytest.fixture(scope="module")
def guest(shared_carrel, base_template):
    return shared_carrel.restore(base_template)


def test_binary_data_passes_both_ways_on_each_stream(guest):
    result = guest.exec("sh", "-c", "cat >/tmp/noise; cat /tmp/noise; head -c 9999 /tmp/noise >&2",
                        input=NOISE)
    assert result.stdout == NOISE
    assert result.stderr == NOISE[:9999]


def test_a_filter_writes_while_it_still_reads(guest):
    assert guest.exec("cat", input=NOISE).stdout == NOISE


def test_a_command_may_leave_its_input_unread(guest):
    assert guest.exec("head", "-c", 3, input=NOISE).stdout == NOISE[:3]


def test_arguments_arrive_as_they_are(guest):
    words = ["", "two words", "'\"$(x)\\\n*", "--help", "--", "naïve €"]
    assert guest.exec("printf", "<%s>", *words).text == "".join(f"<{word}>" for word in words)


@pytest.mark.parametrize("script, status", [("exit 1", 1), ("exit 255", 255), ("kill -9 $$", 137)])
def test_the_status_is_the_commands(guest, script, status):
    result = guest.exec("sh", "-c", script, status=status)
    assert (result.stdout, result.stderr) == (b"", b"")


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_is_named(guest, command, status):
    assert command in guest.exec(command, status=status).error


def test_an_unknown_session_is_carrels_failure(shared_carrel):
    assert "nobody" in shared_carrel("exec", "nobody", "--", "true", status=125).error


@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_a_signal_reaches_the_command(guest, name):
    script = f"trap 'echo caught; exit 3' {name}; echo ready; sleep 1000 >&- 2>&- & wait"
    running = guest.carrel.spawn("exec", guest, "--", "sh", "-c", script)
    assert running.stdout.readline() == b"ready\n"
    running.send_signal(signal.Signals[f"SIG{name}"])
    assert running.communicate(timeout=scaled(10))[0] == b"caught\n"
    assert running.returncode == 3


def test_commands_run_side_by_side_and_answer_line_by_line(guest):
    filters = [guest.carrel.spawn("exec", guest, "--", "cat", bufsize=0) for _ in range(4)]
    for number, running in reversed(list(enumerate(filters))):
        running.stdin.write(b"%d\n" % number)
        assert running.stdout.readline() == b"%d\n" % number
    for running in filters:
        running.stdin.close()
        assert running.wait(scaled(10)) == 0


def test_a_command_ends_when_its_reader_goes(guest):
    running = guest.carrel.spawn("exec", guest, "--", "yes")
    assert running.stdout.readline() == b"y\n"
    running.stdout.close()
    assert running.wait(scaled(10)) != 0
    wait_until(lambda: guest.exec("pidof", "yes", status=None).status == 1, "yes has ended")


def test_a_file_is_copied_in_and_out_with_its_mode(guest, tmp_path):
    source, back = tmp_path / "a file", tmp_path / "back"
    source.write_bytes(NOISE)
    source.chmod(0o750)
    guest.carrel("cp", source, f"{guest}:/tmp/copy")
    assert guest.sh("stat -c '%a %s' /tmp/copy") == f"750 {len(NOISE)}"
    guest.carrel("cp", f"{guest}:/tmp/copy", back)
    assert back.read_bytes() == NOISE


def test_a_folder_is_copied_in_and_out(guest, tmp_path):
    (tmp_path / "tree/inner").mkdir(parents=True)
    (tmp_path / "tree/inner/leaf").write_text("leaf")
    (tmp_path / "tree/empty").touch()
    (tmp_path / "out").mkdir()
    guest.carrel("cp", tmp_path / "tree", f"{guest}:/root")
    guest.carrel("cp", f"{guest}:/root/tree", tmp_path / "out")
    assert (tmp_path / "out/tree/inner/leaf").read_text() == "leaf"
    assert (tmp_path / "out/tree/empty").read_bytes() == b""


def test_a_failed_copy_names_the_path_and_spares_the_target(guest, tmp_path):
    target = tmp_path / "target"
    target.write_text("kept")
    assert "/absent" in guest.carrel("cp", f"{guest}:/absent", target, status=1).error
    assert target.read_text() == "kept"
    assert "absent" in guest.carrel("cp", tmp_path / "absent", f"{guest}:/tmp", status=1).error
    assert "/no/such" in guest.carrel("cp", target, f"{guest}:/no/such/file", status=1).error
    assert guest.carrel("cp", target, tmp_path / "other", status=2).error

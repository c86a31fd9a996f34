"""carrel run: a cold boot, the machine's sizes, and the command's streams and status."""

import signal

import pytest
from harness import scaled, wait_until

MEMORY_KIB = "awk '/^MemTotal/ {print $2}' /proc/meminfo"


@pytest.fixture
def base(carrel, base_template):
    return ["--from", carrel.add_template(base_template)]


def assert_nothing_runs(carrel):
    wait_until(lambda: not carrel.processes(), "the supervisor has exited")
    assert carrel("ls", "--json").json() == []


def test_a_cold_boot_prints_the_output_alone_and_exits_with_the_status(carrel):
    result = carrel("run", "--image", "base", "--", "sh", "-c", "echo hi; exit 7", status=7)
    assert (result.stdout, result.stderr) == (b"hi\n", b"")
    assert_nothing_runs(carrel)


def test_the_smallest_machine_works(carrel):
    cpus, memory = carrel("run", "--image", "base", "--cpus", 1, "--memory", "64M", "--",
                          "sh", "-c", f"nproc; {MEMORY_KIB}").text.split()
    assert cpus == "1"
    assert 32 << 10 < int(memory) <= 64 << 10


def test_each_of_eight_vcpus_runs_a_process(carrel):
    script = "for n in $(seq 0 7); do taskset -c $n cut -d' ' -f39 /proc/self/stat; done"
    result = carrel("run", "--image", "base", "--cpus", 8, "--", "sh", "-c", script, timeout=60)
    assert result.text.split() == list("01234567")


def test_the_largest_machine_uses_memory_above_the_hole(carrel):
    session = carrel.start("--image", "base", "--memory", "16G", timeout=60)
    assert 15 << 20 < int(session.sh(MEMORY_KIB)) <= 16 << 20
    # The zone "Normal" is what lies above 4 GiB.
    file_pages = ("awk '/^Node/ {zone = $4} zone == \"Normal\" && /nr_zone_(in)?active_anon/ "
                  "{sum += $2} END {print sum}' /proc/zoneinfo")
    data = bytes(range(256)) * 16384
    session.exec("sh", "-c", "cat >/tmp/data", input=data)
    assert int(session.sh(file_pages)) >= 0.9 * len(data) / 4096
    assert session.exec("cat", "/tmp/data").stdout == data


def test_streams_stay_apart_and_stdin_ends(carrel, base):
    data = bytes(range(256)) * 64
    result = carrel("run", *base, "--", "sh", "-c", "cat; echo done >&2", input=data)
    assert (result.stdout, result.stderr) == (data, b"done\n")


def test_the_specs_environment_reaches_the_command_and_the_hosts_does_not(carrel, base):
    spec = carrel.write_spec({"env": {"GREETING": "two words"}})
    lines = carrel("run", "--spec", spec, *base, "--", "env", env={"HOST_ONLY": "1"}).text
    assert "GREETING=two words" in lines.splitlines()
    assert "HOST_ONLY" not in lines


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_is_named(carrel, base, command, status):
    assert command in carrel("run", *base, "--", command, status=status).error
    assert_nothing_runs(carrel)


def test_a_timeout_ends_the_session_with_124(carrel, base):
    carrel("run", *base, "--timeout", "2s", "--", "sleep", 1000, status=124)
    assert_nothing_runs(carrel)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_session(carrel, base, number):
    run = carrel.spawn("run", *base, "--", "sh", "-c", "echo ready; exec sleep 1000")
    assert run.stdout.readline() == b"ready\n"
    run.send_signal(number)
    assert run.wait(scaled(10)) in (128 + number, -number)
    assert_nothing_runs(carrel)


def test_without_a_command_it_runs_until_stopped(carrel, base):
    run = carrel.spawn("run", *base, "--name", "waiting")
    wait_until(lambda: carrel("exec", "waiting", "--", "true", status=None).status == 0)
    assert run.poll() is None
    carrel("stop", "waiting")
    assert run.wait(scaled(10)) == 0
    assert_nothing_runs(carrel)


def test_a_guest_panic_is_carrels_failure(carrel, base):
    result = carrel("run", *base, "--", "sh", "-c", "echo c >/proc/sysrq-trigger", status=125)
    assert result.error
    assert_nothing_runs(carrel)

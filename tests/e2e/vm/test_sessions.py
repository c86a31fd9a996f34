"""ls, inspect, logs and stop."""

from pathlib import Path

from harness import wait_until


def listed(carrel):
    return {entry["id"] for entry in carrel("ls", "--json").json()}


def test_a_session_is_listed_until_it_is_stopped(carrel, base_template):
    named = carrel.restore(base_template, "--name", "named")
    other = carrel.restore(base_template)
    assert named.id == "named"
    assert listed(carrel) == {"named", other.id}
    assert {"named", other.id} <= set(carrel("ls").text.split())

    facts = named.inspect()
    assert (facts["state"], facts["parent"]) == ("running", None)
    sockets = [Path(facts["control_socket"]), Path(facts["agent_socket"])]
    assert all(path.is_socket() for path in sockets)
    assert facts["agent_socket"] in named.command("inspect").text

    carrel("stop", named, other)
    assert listed(carrel) == set()
    assert not any(path.exists() for path in sockets)
    wait_until(lambda: not carrel.processes(), "both supervisors have exited")
    assert "named" in named.command("inspect", status=1).error


def test_a_name_starts_afresh_after_a_stop(carrel, base_template):
    first = carrel.restore(base_template, "--name", "again")
    first.sh("touch /tmp/mark")
    first.stop()
    carrel.restore(base_template, "--name", "again").exec("test", "-e", "/tmp/mark", status=1)


def test_stop_names_an_unknown_session_and_stops_the_others(carrel, session):
    assert "nobody" in carrel("stop", "nobody", session, status=1).error
    assert listed(carrel) == set()


def test_a_fork_knows_its_parent_and_outlives_it(carrel, session):
    session.sh("echo before >/tmp/mark")
    (fork,) = session.fork()
    assert fork.inspect()["parent"] == session.id
    session.stop()
    assert listed(carrel) == {fork.id}
    assert fork.sh("cat /tmp/mark") == "before"


def test_logs_shows_the_console(session):
    session.sh("echo '<2>said on the console' >/dev/kmsg")
    wait_until(lambda: b"said on the console" in session.command("logs").stdout)


def test_the_agent_socket_refuses_the_operators_methods(session):
    with session.agent() as agent:
        for method in ("exec", "logs", "reveal"):
            agent.send(method)
            assert agent.read_message()["error"]["code"] == -32601

"""Slips that must cost a kept session nothing. test_life_model.py has the faults at each step."""

import os
import resource
import signal
import socket
import struct

import pytest
from harness import RpcError, Session, scaled, wait_until
from harness.standin import StandIn
from life.tracer import TracedHost
from life.walker import VOLUMES, set_room
from store_fleet import Fleet

pytest_plugins = ["store_fleet"]

KEPT = {"name": "kept", "on_exit": "suspend", "memory": "64M"}
NO_LIMIT = resource.RLIM_INFINITY


@pytest.fixture
def host():
    with TracedHost() as host:
        yield host


def states(host):
    return {row["id"]: row["state"] for row in host("ls", "--json").json()}


def version(session):
    return int(session.exec("get").text.split()[0])


def suspended_by_hand(host, **spec):
    session = host.boot("--name", "kept", spec=spec)
    session.exec("set", 7)
    session.command("suspend")
    return session


def crash(session):
    os.kill(session.inspect()["pid"], signal.SIGKILL)
    wait_until(lambda: not session.carrel.processes(), "it has died")


def foreground(host, *words, spec=KEPT):
    run = host.spawn("run", "--ready-fd", 1, "--spec", host.write_spec(spec), *words)
    assert run.stdout.readline() == b"kept\n"
    return run, Session(host, "kept")


def test_only_stop_destroy_removes_what_was_suspended_once(host):
    session = suspended_by_hand(host)
    assert "stop --destroy kept" in session.command("stop").error
    host("run", "--resume", session, "--", "mistyped", status=127)
    host("run", "--resume", session, "--on-exit", "destroy", "--", "get")
    for end in [session.stop, lambda: os.kill(session.inspect()["pid"], signal.SIGTERM)]:
        session.command("resume")
        assert version(session) == 7 and session.inspect()["kept"]
        end()
        wait_until(lambda: not host.processes(), "it has ended")
    host("run", "--resume", session, "--timeout", "300ms", status=124)
    assert states(host) == {"kept": "suspended"}
    session.command("stop", "--destroy")
    assert states(host) == {}


def test_promoting_a_fork_suspends_a_sibling_that_is_kept(host):
    winner, kept, trial = host.start(spec=KEPT).fork(3)
    kept.command("promote", "--keep-siblings")
    winner.command("promote")
    wait_until(lambda: states(host) == {"kept": "running", winner.id: "running",
                                        kept.id: "suspended"}, "the siblings have ended")


def test_a_name_is_not_resumed_by_a_run_that_starts_from_something_else(host):
    seed = host.boot()
    for name in ["old", "new"]:
        seed.command("snapshot create", name)
    flags = ["--name", "kept", "--on-exit", "suspend"]
    host.start("--from", "old", *flags).stop()
    host.start("--resume", "kept", spec={}).stop()  # Its spec now names no snapshot.
    for other in [["--from", "new"], ["--from", "absent"], ["--image", "browser"]]:
        refusal = host("run", *other, *flags, status=125).error
        assert "the snapshot 'old'" in refusal and f"not '{other[1]}'" in refusal
    host.start("--from", "old", *flags)
    assert host("audit", "kept", "--json").json_lines()[-1]["event"] == "resume"


@pytest.mark.parametrize("asleep", ["running", "paused", "idle"])
def test_a_stop_that_cannot_suspend_fails_and_ends_nothing(host, asleep):
    run, session = foreground(host, *["--idle-after", "50ms"] * (asleep == "idle"))
    session.exec("set", 7)
    if asleep == "paused":
        session.command("pause")
    wait_until(lambda: session.inspect()["state"] == asleep)
    set_room(run.pid, 0)
    assert "cannot suspend 'kept'" in session.command("stop", status=1).error
    set_room(run.pid, NO_LIMIT)
    assert version(session) == 7 and run.poll() is None


@pytest.mark.parametrize("cause, status", [("signal", 0), ("timeout", 124)])
def test_a_run_that_cannot_suspend_keeps_trying(host, cause, status):
    full = host.on_entering("kept", "suspending", lambda pid: set_room(pid, 0))
    run, session = foreground(host, *["--timeout", f"{scaled(1)}s"] * (cause == "timeout"))
    if cause == "signal":
        run.terminate()
    assert full.wait(scaled(10))
    while b"trying again" not in (line := run.stderr.readline()):
        assert line
    if cause == "timeout":
        wait_until(lambda: session.inspect()["state"] == "paused", "the guest stands still")
        with session.agent() as agent, pytest.raises(RpcError, match="unavailable"):
            agent.call("page.view")
    set_room(run.pid, NO_LIMIT)
    assert run.wait(scaled(30)) == status and states(host) == {"kept": "suspended"}


def test_resuming_by_name_after_a_crash_says_what_was_lost(host):
    session = suspended_by_hand(host)
    session.command("resume")
    session.exec("set", 8)
    crash(session)
    assert "suspended, crashed" in host("ls").text
    assert "has crashed" in session.exec("get", status=125).error
    assert "goes back to its copy" in session.command("resume").error and version(session) == 7
    assert [record for record in host("audit", "kept", "--json").json_lines()
            if record.get("after_crash")]


def test_a_session_that_crashed_before_it_was_ever_suspended_is_not_booted_blank(host):
    session = host.start(spec=KEPT)
    session.command("budget", "--add", 5)
    total = session.inspect()["budget"]["total"]
    crash(session)
    host("gc")
    assert states(host) == {"kept": "crashed"}
    assert "memory is lost" in host("run", "--spec", host.write_spec(KEPT), status=125).error
    assert "starts anew" in session.command("resume", "--recover").error
    assert session.inspect()["budget"]["total"] == total


@pytest.mark.parametrize("written", [False, True])
def test_a_memory_outlasts_a_crash_only_if_its_volume_is_untouched(host, written):
    session = suspended_by_hand(host, volumes=VOLUMES)
    session.command("resume")
    if written:
        session.exec("set", 99)
        session.exec("sync")
    crash(session)
    assert states(host) == {"kept": "crashed" if written else "suspended"}
    assert (host("volume", "rm", "data", status=None).status == 0) == written


def test_destroying_a_session_that_was_suspended_unflushed_writes_its_volume_first(host):
    session = host.start(spec=KEPT | {"volumes": VOLUMES})
    session.exec("set", 7)
    (host.programs / "no-sync").touch()
    session.stop()
    volume = host.home / "tenants/default/volumes/data"
    assert volume.read_bytes()[:4] == bytes(4)
    assert session.command("stop", "--destroy").stderr == b""
    assert volume.read_bytes()[:4] == struct.pack("<I", 7) and states(host) == {}


@pytest.mark.parametrize("moved_on", [False, True])
def test_waking_a_stub_to_flush_it_fetches_only_this_hosts_version(object_store, moved_on):
    with TracedHost() as a, TracedHost() as b:
        fleet = Fleet([a, b], f"http://127.0.0.1:{object_store.port}/fleet/flush-{moved_on}",
                      object_store.environment)
        (a.programs / "no-sync").touch()
        session = fleet.start(a, memory="64M", volumes=VOLUMES)
        session.exec("set", 7)
        session.stop()
        if moved_on:
            fleet.start(b).stop()
        session.command("stop", "--destroy")
        assert states(a) == {}
        if moved_on:
            assert version(fleet.start(b)) == 7
        else:
            assert (a.home / "tenants/default/volumes/data").read_bytes()[0] == 7
            assert "no suspended session" in fleet.refused(b, "--resume", "agent")


def test_a_command_that_ends_during_the_suspension_is_not_run_again():
    with StandIn() as host:
        host.start_jobs()
        go, runs = host.folder / "go", host.folder / "runs"
        os.mkfifo(go)
        words = ["run", "--spec", host.write_spec(KEPT), "--", "sh", "-c",
                 f"echo run >>{runs}; echo $$; read word <{go}; exit 7"]
        run = host.spawn(*words)
        command = int(run.stdout.readline())
        session = Session(host, "kept")
        with session.control() as control:
            vmm = control.call("inspect")["vmm_pid"]
            os.kill(vmm, signal.SIGSTOP)
            request = control.send("stop")
            wait_until(lambda: control.call("inspect")["operation"] == "suspend")
            go.write_text("go\n")
            wait_until(lambda: not os.path.exists(f"/proc/{command}"), "the command has ended")
            os.kill(vmm, signal.SIGCONT)
            assert control.result(request)["state"] == "suspended"
        assert run.wait(scaled(10)) == 0
        host(*words, status=7)
        assert runs.read_text() == "run\n"


@pytest.mark.parametrize("spec", [{"memory": "64M"}, KEPT])
def test_a_detached_run_that_cannot_print_its_id_leaves_no_session(host, spec):
    with open("/dev/full", "w") as full:
        run = host.spawn("run", "--detach", "--spec", host.write_spec(spec), stdout=full)
    assert run.wait(scaled(30)) == 125 and b"No space left" in run.stderr.read()
    assert states(host) == {} and host.processes() == []


def test_a_resume_that_cannot_print_the_id_leaves_the_session_suspended(host):
    session = suspended_by_hand(host)
    with open("/dev/full", "w") as full:
        assert host.spawn("resume", session, stdout=full).wait(scaled(30)) == 1
    assert states(host) == {"kept": "suspended"} and not session.inspect()["crashed"]


def test_a_detached_run_that_is_killed_before_it_is_ready_leaves_no_session(host):
    (host.programs / "hold").touch()
    run = host.spawn("run", "--detach", "--memory", "64M")
    wait_until(lambda: list(states(host).values()) == ["starting"], "it is starting")
    run.kill()
    wait_until(lambda: not host.processes(), "the supervisor has gone")
    assert states(host) == {}


@pytest.mark.parametrize("ending, status", [("signal", 128 + signal.SIGTERM), ("timeout", 124)])
def test_a_fetch_from_a_store_that_never_answers_ends_on_a_signal_or_timeout(host, ending, status):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(scaled(10))
        store = {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/bucket", "timeout": "1h"}
        run = host.spawn("run", "--spec", host.write_spec(KEPT | {"store": store}),
                         *["--timeout", f"{scaled(1)}s"] * (ending == "timeout"), "--", "get",
                         env={"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"})
        with silent.accept()[0]:
            if ending == "signal":
                run.terminate()
            assert run.wait(scaled(30)) == status
    assert states(host) == {} and host.processes() == []


def test_an_idle_session_with_a_command_wakes_by_itself_after_a_wake_that_was_not_recorded(host):
    full = host.on_entering("kept", "idle", lambda pid: set_room(pid, 0))
    run, _ = foreground(host, "--", "wait", spec=KEPT | {"idle_after": "50ms"})
    assert full.wait(scaled(10)) and b"cannot wake" in run.stderr.readline()
    seen = len(host.moves)
    set_room(run.pid, NO_LIMIT)
    wait_until(lambda: ("waking", "done", "running") in host.moves[seen:], "it has woken")


def test_a_fork_that_is_woken_while_its_sibling_starts_is_counted_once(host):
    parent = host.boot()
    with parent.control() as control:
        (host.programs / "one-clone").touch()
        request = control.send("fork", count=2, paused=True)
        wait_until(lambda: "paused" in states(host).values(), "one fork is made")
        (early,) = [id for id, state in states(host).items() if state == "paused"]
        control.call("resume", id=early)
        assert b'"ids"' not in control.received and "starting" in states(host).values()
        (host.programs / "one-clone").unlink()
        assert sorted(states(host)[id] for id in control.result(request)["ids"]) == [
            "paused", "running"]


def test_a_planners_forks_and_their_logs_count_toward_the_audit_limit(host):
    limit = 64 << 10
    session = host.boot(spec={"agent_forks": 2, "limits": {"audit_log": limit}})
    with session.agent() as agent:
        (middle,) = agent.call("fork", paused=True)["ids"]
        with pytest.raises(RpcError, match="unavailable"):
            for _ in range(400):
                agent.call("stop", id=agent.call("fork", id=middle, paused=True)["ids"][0])
        for call in [("fork", {}), ("promote", {"id": middle})]:
            with pytest.raises(RpcError, match="unavailable"):
                agent.call(call[0], **call[1])
    written = sum(log.stat().st_size for log in host.home.glob("tenants/default/audit/*"))
    assert limit <= written < limit + 4096
    assert session.fork()  # The operator is not held back.

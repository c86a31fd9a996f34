"""Two hosts with separate state, and one real S3 server between them."""

import json
import os
import random
import signal
import threading
import time

import pytest
from harness import scaled, wait_until
from harness.helpers import helpers
from harness.screen import Screen
from store_fleet import events
from store_relay import refusal

pytest_plugins = ["store_fleet"]


def memory_files(host):
    return list(host.home.glob("tenants/default/sessions/agent/memory-*"))


def test_a_session_moves_with_its_template_budget_and_log(fleet):
    seed = fleet.a.boot()
    seed.command("snapshot create", "ready")
    seed.stop()
    session = fleet.start(fleet.a, "--from", "ready", env={"MARK": "plain-as-day"})
    session.command("budget", "--add", 7)
    session.command("suspend")
    assert memory_files(fleet.a) == [] and session.inspect()["in_store"]
    assert all(b"plain-as-day" not in body and b"CARRELSN" not in body
               for body in fleet.objects().values())

    moved = fleet.start(fleet.b)
    assert [row["name"] for row in fleet.b("snapshot", "ls", "--json").json()] == ["ready"]
    assert moved.inspect()["budget"]["total"] == 65536 + 7
    moved.stop()
    fleet.a("resume", "agent")
    assert [event for event in events(fleet.a) if event in ("start", "suspend", "resume")] == [
        "start", "suspend", "resume", "suspend", "resume"]
    fleet.a("stop", "agent", "--destroy")
    assert fleet.session_objects() == ["agent/head"]
    assert "no suspended session" in fleet.b("resume", "agent", status=1).error


def test_moving_back_and_forth_refunds_nothing(fleet):
    spent = [0]
    for host in [fleet.a, fleet.b, fleet.a, fleet.b]:
        with fleet.start(host, disclosure="sealed").agent() as agent:
            assert agent.call("budget")["spent"] == spent[-1]
            agent.call("page.back")
            spent.append(agent.call("budget")["spent"])
        host("stop", "agent")
    assert spent == sorted(set(spent))


def test_a_volume_travels_and_replaces_no_stranger(fleet):
    fleet.start(fleet.a, volumes=[{"name": "data", "path": "/data", "size": "16M"}]).stop()
    stranger = fleet.b.home / "tenants/default/volumes/data"
    stranger.parent.mkdir()
    stranger.write_text("someone else's")
    assert "another volume named 'data'" in fleet.refused(fleet.b)
    assert stranger.read_text() == "someone else's"
    stranger.unlink()
    fleet.start(fleet.b).stop()
    fleet.b("volume", "export", "data", copy := fleet.b.folder / "copy")
    assert copy.read_bytes() == (fleet.a.home / "tenants/default/volumes/data").read_bytes()


def test_an_uploaded_template_is_fetched_once(fleet):
    fleet.a.boot().command("snapshot create", "ready")
    fleet.a("snapshot", "upload", "ready", "--spec", fleet.a.write_spec(fleet.spec()))
    fleet.b.start("--from", "ready", spec={"store": fleet.store})
    fleet.relay.spoil("down")
    fleet.b.start("--from", "ready", spec={"store": fleet.store})
    assert len(fleet.b("ls", "--json").json()) == 2


def test_of_two_hosts_that_race_exactly_one_wins(fleet):
    fleet.start(fleet.a).stop()
    for _ in range(4):
        # Both have read the head before either may write it.
        both = threading.Barrier(2, timeout=scaled(20))
        fleet.relay.fault = lambda method, path: (
            both.wait() and None if method == "PUT" and path.endswith("/head") else None)
        runs = {host: host.spawn("run", "--detach", "--spec", host.write_spec(fleet.spec()))
                for host in (fleet.a, fleet.b)}
        winner, loser = sorted(runs, key=lambda host: runs[host].wait(scaled(30)))
        assert (runs[winner].returncode, runs[loser].returncode) == (0, 125)
        assert b"another host has just taken" in runs[loser].stderr.read()
        fleet.relay.mend()
        assert "is held by the host" in fleet.refused(loser)
        winner("stop", "agent")


@pytest.mark.parametrize("fault, suffix", [("down", ""), ("stall", "/memory"), ("down", "/head")])
def test_a_failed_upload_keeps_the_local_copy(fleet, fault, suffix):
    fleet.store["timeout"] = "1s" if fault == "stall" else "30s"
    run = fleet.a.spawn("run", "--ready-fd", 1, "--spec", fleet.a.write_spec(fleet.spec()))
    assert run.stdout.readline() == b"agent\n"
    fleet.relay.spoil(fault, "PUT" if suffix else None, suffix)
    run.terminate()
    assert run.wait(scaled(60)) == 125
    assert b"suspended on this host alone" in run.stderr.read()
    assert len(memory_files(fleet.a)) == 1

    fleet.relay.mend()
    del fleet.store["timeout"]
    assert "is held by the host" in fleet.refused(fleet.b)
    wait_until(lambda: fleet.a("upload", "agent", status=None).status == 0, "it is uploaded")
    fleet.start(fleet.b)
    assert events(fleet.b)[-1] == "resume"


def test_a_helper_killed_at_any_request_loses_nothing(fleet):
    def kill_at(host, nth):
        def fault(method, path):
            requests.append(path)
            if len(requests) == nth:
                os.kill(*helpers(host, "carrel-store"), signal.SIGKILL)

        requests = []
        fleet.relay.fault = fault
        return requests

    session = fleet.start(fleet.a)
    uploads = kill_at(fleet.a, None)
    session.command("suspend")
    needed = len(uploads) - uploads[::-1].index(uploads[0])  # The rest only tidies up.
    downloads = kill_at(fleet.a, None)
    session.command("resume")
    chance = random.Random(1)
    for added in range(1, 4):
        session.command("budget", "--add", 1)
        kill_at(fleet.a, chance.randint(1, needed))
        assert "carrel-store" in session.command("suspend", status=1).error
        fleet.a("upload", "agent")
        kill_at(fleet.b, chance.randint(1, len(downloads)))
        assert "carrel-store" in fleet.refused(fleet.b)
        assert fleet.start(fleet.b).inspect()["budget"]["total"] == 65536 + added
        fleet.b("suspend", "agent")
        session.command("resume")


def test_a_failed_upload_leaves_the_stores_last_version_whole(fleet):
    fleet.start(fleet.a).stop()
    session = fleet.start(fleet.a)
    fleet.relay.spoil("down", "PUT", "/manifest")
    session.command("suspend", status=1)
    fleet.relay.mend()
    fleet.start(fleet.b, "--take-over")
    assert events(fleet.b).count("suspend") == 1
    fleet.b("stop", "agent", "--destroy")
    assert fleet.session_objects() == ["agent/head"]  # What the failed upload left has gone too.


def test_a_write_whose_answer_is_lost_still_counts(fleet):
    session = fleet.start(fleet.a)
    fleet.relay.spoil("lose answer", "PUT", "/head")
    session.stop()
    fleet.start(fleet.b)
    assert events(fleet.b)[-1] == "resume"


def test_nothing_altered_runs_and_nothing_is_lost(fleet):
    fleet.start(fleet.a).stop()
    for suffix in ["/head", "/manifest", "/memory", ".jsonl"]:
        fleet.relay.spoil("alter", "GET", suffix)
        assert "it was altered" in fleet.refused(fleet.b)
        assert fleet.b("ls", "--json").json() == []
    fleet.relay.spoil("down")
    assert "the store" in fleet.refused(fleet.b)
    fleet.relay.mend()
    fleet.start(fleet.b)
    assert events(fleet.b).count("resume") == 1


def test_taking_over_from_a_lost_host_fences_it(fleet):
    fleet.start(fleet.a).stop()
    stale = fleet.start(fleet.a)
    fresh = fleet.start(fleet.b, "--take-over")
    assert "another host has run" in stale.command("suspend", status=1).error
    fresh.stop()
    assert "another host has run" in fleet.refused(fleet.a) and memory_files(fleet.a)
    stale.command("stop", "--destroy")
    fleet.start(fleet.a)
    assert events(fleet.a)[-1] == "resume"


@pytest.mark.parametrize("has_generation", [True, False])  # Carrel 0.1.0's stubs have none.
def test_a_stub_removes_only_the_generation_that_it_is_of(fleet, has_generation):
    def suspend_on(host):
        fleet.start(host).stop()
        if not has_generation:
            path = host.home / "tenants/default/sessions/agent/suspended.json"
            stub = json.loads(path.read_text())
            del stub["generation"]
            path.write_text(json.dumps(stub))
            wait_until(lambda: time.time() > stub["suspended"] + 1, "the clock has moved on")

    suspend_on(fleet.a)
    suspend_on(fleet.b)
    stored = fleet.objects()
    assert "the store keeps 'agent'" in fleet.a("stop", "agent", "--destroy").error
    assert fleet.objects() == stored
    fleet.b("stop", "agent", "--destroy")
    assert fleet.session_objects() == ["agent/head"]


def test_a_mistyped_url_starts_no_blank_session_and_forgets_nothing(fleet):
    fleet.start(fleet.a).stop()
    assert "has no trace of it" in fleet.refused(fleet.a, store=fleet.store["url"] + "x")
    fleet.a("resume", "agent")
    assert events(fleet.a).count("start") == 1


def test_a_fetched_session_still_says_what_it_started_from(fleet):
    fleet.start(fleet.a).stop()
    assert "started from the image 'base'" in fleet.refused(fleet.b, "--from", "other")


def test_a_fetched_session_brings_nothing_that_acts_on_this_host(fleet):
    mark = fleet.a.folder / "ran"
    fleet.start(fleet.a).stop()
    keys = json.dumps({"AccessKeyId": fleet.seaweed.key_id,
                       "SecretAccessKey": fleet.seaweed.secret_key})
    touch_and_say = ["sh", "-c", 'touch "$0" && echo "$1"', str(mark)]
    fleet.start(fleet.b, store=fleet.store | {"keys": {"command": [*touch_and_say, keys]}},
                egress=["shop.test"], vsock={"1024": str(mark)}, uploads=[str(mark)],
                credentials=[{"name": "TOKEN", "host": "shop.test", "header": "X-Token",
                              "command": [*touch_and_say, "secret"]}]).stop()
    mark.unlink()

    # A start that is refused after the fetch leaves what was fetched for later commands to use.
    assert "cannot be changed" in fleet.refused(fleet.a, "--cpus", 2)
    record = fleet.a.home / "tenants/default/sessions/agent/suspended.json"
    assert str(mark) not in record.read_text()
    session = fleet.a.start("--resume", "agent")
    with session.agent() as agent:
        about = agent.call("about")
    assert (about["credentials"], about["uploads"]) == ([], [])
    session.command("stop", "--destroy")
    assert not mark.exists()


def remaining(session):
    return session.inspect()["budget"]["remaining"]


def test_forks_take_their_shares_of_the_budget_with_them(fleet):
    parent = fleet.start(fleet.a, budget_bits=100)
    parent.command("budget", "--add", 20)
    forks = parent.fork(3)
    forks[0].command("suspend")
    assert remaining(parent) == 90
    for leaving in [fleet.a.spawn("suspend", fork) for fork in forks[1:]]:
        assert leaving.wait(scaled(30)) == 0
    assert remaining(parent) == 30
    parent.stop()
    fleet.a("gc")
    spec = {"store": fleet.store, "budget_bits": 100}
    moved = [fleet.b.start("--resume", session, spec=spec) for session in [parent, *forks]]
    assert [remaining(session) for session in moved] == [30] * 4


def test_a_share_is_taken_once_however_often_the_upload_fails(fleet):
    parent = fleet.start(fleet.a, budget_bits=100)
    (fork,) = parent.fork()
    fleet.relay.spoil(refusal(403, "AccessDenied"), "PUT", "/memory")
    fork.command("suspend", status=1)
    fork.command("upload", status=1)
    fleet.a("gc")
    fleet.relay.mend()
    fork.command("upload")
    fork.command("resume")
    assert (remaining(parent), remaining(fork)) == (50, 50)


def test_forks_that_end_with_their_tree_take_no_share(fleet):
    run = fleet.a.spawn("run", "--ready-fd", 1, "--spec", fleet.a.write_spec(fleet.spec()))
    assert run.stdout.readline() == b"agent\n"
    fleet.a("fork", "agent", "--count", 3)
    run.terminate()
    assert run.wait(scaled(30)) == 0
    assert remaining(fleet.start(fleet.b)) == 65536


def test_a_host_with_another_key_reads_nothing(fleet):
    fleet.start(fleet.a).stop()
    fleet.b("tenant", "rm", "default")
    assert "another key" in fleet.refused(fleet.b)


def test_removing_a_tenant_empties_its_store_and_no_other(fleet):
    fleet.start(fleet.a).stop()
    fleet.start(fleet.a, tenant="default2").stop()
    fleet.a("tenant", "rm", "default")
    assert {name.split("/")[1] for name in fleet.objects()} == {"default2"}
    assert fleet.a("tenant", "ls", "--json").json()[0]["name"] == "default2"


def test_a_slow_upload_has_a_bar_on_a_terminal(fleet):
    fleet.a.boot().command("snapshot create", "ready")
    with Screen() as screen:
        def hold_until_shown(method, path):
            if method == "PUT" and "/templates/" in path:
                screen.shows("uploading 'default/templates/", scaled(20))

        fleet.relay.fault = hold_until_shown
        upload = fleet.a.spawn("snapshot", "upload", "ready", "--spec",
                               fleet.a.write_spec({"store": fleet.store}), env={"TERM": "xterm"},
                               stderr=screen.device)
        assert upload.wait(scaled(30)) == 0
        assert "uploading 'default/templates/" in screen.text and "100% of" in screen.text

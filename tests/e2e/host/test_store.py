"""Two hosts with separate state, and one real S3 server between them."""

import os
import random
import signal
import threading
import uuid

import pytest
from harness import scaled, wait_until
from harness.helpers import helpers
from harness.s3 import ObjectStore
from harness.screen import Screen
from harness.standin import StandIn
from store_relay import Relay


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    with ObjectStore(tmp_path_factory.mktemp("seaweed")) as seaweed:
        seaweed.wait()
        yield seaweed


class Fleet:
    def __init__(self, seaweed, relay, hosts):
        self.seaweed, self.relay, self.prefix = seaweed, relay, uuid.uuid4().hex
        self.a, self.b = hosts
        self.store = {"url": f"http://127.0.0.1:{relay.server_port}/fleet/{self.prefix}"}
        key = self.a.folder / "key"
        key.write_bytes(os.urandom(32))
        for host in hosts:
            host.env |= seaweed.environment
            host("tenant", "create", "default", "--key", key, "--uid", 0)

    def spec(self, **more):
        return {"store": self.store, "on_exit": "suspend", "name": "agent", **more}

    def start(self, host, *flags, **more):
        return host.start(*flags, spec=self.spec(**more))

    def refused(self, host, *flags, **more):
        return host("run", "--detach", "--spec", host.write_spec(self.spec(**more)), *flags,
                    status=125).error

    def objects(self):
        return self.seaweed.objects(self.prefix)


@pytest.fixture
def fleet(seaweed):
    with Relay(seaweed.port) as relay, StandIn() as a, StandIn() as b:
        yield Fleet(seaweed, relay, [a, b])


def events(host):
    host("audit", "agent", "--verify")
    return [record["event"] for record in host("audit", "agent", "--json").json_lines()]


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
    assert [name for name in fleet.objects() if "/sessions/" in name] == [
        f"{fleet.prefix}/default/sessions/agent/head"]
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
    fleet.start(fleet.b)
    assert stranger.read_bytes() == (fleet.a.home / "tenants/default/volumes/data").read_bytes()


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
        fleet.relay.fault = lambda method, path: both.wait() and None if method == "PUT" else None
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
    downloads = kill_at(fleet.a, None)
    session.command("resume")
    chance = random.Random(1)
    for added in range(1, 4):
        session.command("budget", "--add", 1)
        kill_at(fleet.a, chance.randint(1, len(uploads)))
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
    stale.stop()
    fleet.start(fleet.a)
    assert events(fleet.a)[-1] == "resume"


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

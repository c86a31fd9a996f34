"""Changes of life, many at once and in any order, with VMMs dying among them."""

import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from harness import wait_until
from harness.standin import StandIn

WORKERS, STEPS = 4, int(os.environ.get("CARREL_SOAK_STEPS", 30))
SPEC = {"idle_after": "150ms", "on_exit": "suspend", "max_forks": 6, "memory": "64M"}
COMMANDS = [
    ["fork", "ID"], ["fork", "ID", "--count", 2, "--paused"], ["fork", "ID", "--read-only"],
    ["promote", "ID"], ["pause", "ID"], ["resume", "ID"], ["resume", "ID"], ["suspend", "ID"],
    ["stop", "ID"], ["stop", "ID", "--destroy"], ["rollback", "ID", "start"],
    ["snapshot", "create", "ID", "NEW"], ["exec", "ID", "--", "true"], ["page", "ID", "view"],
    ["budget", "ID", "--add", 1], ["gc"],
]


def kill_vmm(session):
    with suppress(ProcessLookupError):
        pidfd = os.pidfd_open(session["vmm_pid"])
        with open(pidfd), suppress(FileNotFoundError), \
                open(f"/proc/{session['vmm_pid']}/stat") as stat:
            if int(stat.read().rsplit(")", 1)[1].split()[1]) == session["pid"]:
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)


def work(carrel, spec, seed):
    chance = random.Random(seed)
    done = 0
    for step in range(STEPS):
        sessions = carrel("ls", "--json").json()
        assert not [row for row in sessions if row["state"] in ("damaged", "unresponsive")]
        if len(sessions) < 2:
            run = carrel("run", "--detach", "--from", "start", "--spec", spec, status=None)
            assert run.status == 0 or any(
                cause in run.error for cause in ["stopped before", "carrel-vmm"]), run
            continue
        session = chance.choice(sessions)
        if chance.random() < 0.06 and session.get("vmm_pid"):
            kill_vmm(session)
            continue
        names = {"ID": session["id"], "NEW": f"s{seed}-{step}"}
        result = carrel(*(names.get(word, word) for word in chance.choice(COMMANDS)), status=None)
        assert result.status in (0, 1, 125, 126) and result.stderr.count(b"\n") <= 1, result
        done += result.status == 0
    return done


def stop_all(carrel):
    sessions = carrel("ls", "--json").json()
    for session in sessions:
        carrel("stop", "--destroy", session["id"], status=None)
    return not sessions and not carrel.processes()


def test_no_order_of_operations_crashes_hangs_or_leaks():
    with StandIn() as carrel:
        seed = carrel.boot()
        seed.command("snapshot create", "start")
        seed.stop()
        spec = carrel.write_spec(SPEC)
        with ThreadPoolExecutor(WORKERS) as pool:
            done = sum(pool.map(lambda number: work(carrel, spec, number), range(WORKERS)))
        assert done > STEPS
        wait_until(lambda: stop_all(carrel), "every session has ended")

        # A supervisor that crashed would have left something to collect, and a log with no end.
        assert carrel("gc").text == ""
        tenant = carrel.home / "tenants/default"
        assert [*tenant.glob("sessions/*"), *tenant.glob("ledgers/*")] == []
        for log in tenant.glob("audit/*.jsonl"):
            assert '"event":"end"' in log.read_text().splitlines()[-1], log.read_text()


def test_an_idle_session_outlasts_a_wake_that_fails():
    with StandIn() as carrel:
        session = carrel.boot(spec={"idle_after": "100ms"})
        wait_until(lambda: session.inspect()["state"] == "idle", "the session is idle")
        vmm = carrel.programs / "carrel-vmm"
        away = vmm.rename(carrel.folder / "away")
        assert "cannot start" in session.command("resume", status=1).error
        wait_until(lambda: session.inspect()["state"] == "idle", "the session is idle again")
        away.rename(vmm)
        assert session.command("resume").text == session.id


def test_a_new_spec_is_refused_for_a_session_that_is_not_suspended():
    with StandIn() as carrel:
        session = carrel.boot()
        session.command("pause")
        refusal = session.command("resume", "--spec", carrel.write_spec({}), status=1)
        assert "not suspended" in refusal.error and session.inspect()["state"] == "paused"

"""kill -9, and a full disk, at each step of `snapshot create` and `suspend`."""

import subprocess

import pytest
from harness import wait_until
from harness.faults import CALLS, FULL, KILL, call_that_met, steps_in, traced
from survival import Life, children_of, files_in, resume, snapshots, states, wait_for_end


def processes_of(session):
    facts = session.inspect()
    return {"supervisor": facts["pid"], "vmm": facts["vmm_pid"]}


def record_steps(session, operate):
    logs = {name: session.carrel.folder / f"{name}.trace" for name in ("supervisor", "vmm")}
    pids = processes_of(session)
    with (traced(pids["supervisor"], logs["supervisor"], "-e", CALLS),
          traced(pids["vmm"], logs["vmm"], "-e", CALLS)):
        assert operate().status == 0
    steps = [step for name, log in logs.items()
             for step in steps_in(name, log, session.carrel.home)]
    assert {"openat", "pwrite64", "ftruncate", "fsync", "linkat"} <= {step.call for step in steps}
    return steps


def operate_with_fault(session, operate, step, fault):
    log = session.carrel.folder / "fault.trace"
    pids = processes_of(session)
    helpers = children_of(pids["supervisor"])
    with traced(pids[step.process], log, *step.injecting(fault)):
        result = operate()
        if fault == KILL:
            wait_for_end({pids["supervisor"], *helpers})
    assert str(session.carrel.home) in call_that_met(fault, log), step
    return result


def write_version(session, version):
    session.exec("dd", "of=/tmp/version", input=str(version))


def version_in(session):
    return session.exec("cat", "/tmp/version").text


def assert_gc_leaves_only(carrel, patterns):
    carrel("gc")
    left = [path for path in files_in(carrel.home / "tenants/default")
            if path.parts[0] not in ("audit", "ledgers")]
    assert len(left) == len(patterns), left
    assert all(any(path.match(pattern) for path in left) for pattern in patterns), left


def test_snapshot_is_whole_or_absent_after_kill_9_at_each_step(carrel, base_template):
    def create():
        return session.command("snapshot create", "taken", status=None)

    session = carrel.restore(base_template)
    steps = record_steps(session, create)
    session.stop()
    carrel("snapshot", "rm", "taken")
    outcomes = set()
    for step in steps:
        session = carrel.restore(base_template)
        write_version(session, step)
        result = operate_with_fault(session, create, step, KILL)
        outcomes.add(exists := "taken" in snapshots(carrel))
        assert exists or result.status != 0, step
        if exists:
            assert carrel("run", "--from", "taken", "--", "cat", "/tmp/version").text == str(step)
            carrel("snapshot", "rm", "taken")
        assert_gc_leaves_only(carrel, ["base-ready"])
    assert outcomes == {False, True}


def test_full_disk_at_each_step_of_a_snapshot_spoils_neither_the_session_nor_the_next(
        carrel, session):
    def create():
        return session.command("snapshot create", "taken", status=None)

    steps = record_steps(session, create)
    carrel("snapshot", "rm", "taken")
    for step in steps:
        write_version(session, step)
        result = operate_with_fault(session, create, step, FULL)
        assert result.status == 1 and "No space left" in result.error, step
        if "taken" not in snapshots(carrel):
            assert create().status == 0, step
        assert carrel("run", "--from", "taken", "--", "cat", "/tmp/version").text == str(step)
        carrel("snapshot", "rm", "taken")


@pytest.mark.parametrize("fault", [KILL, FULL], ids=["kill", "full"])
def test_suspend_leaves_the_old_state_or_the_new_at_each_step(carrel, session, fault):
    def suspend():
        return session.command("suspend", status=None)

    suspend()
    resume(session)
    write_version(session, old := "first")
    steps = record_steps(session, suspend)
    resume(session)
    outcomes = set()
    for step in steps:
        if fault == FULL and step.call == "unlinkat":
            continue
        write_version(session, new := str(step))
        result = operate_with_fault(session, suspend, step, fault)
        if fault == FULL and result.status != 0:
            assert "No space left" in result.error, step
            assert version_in(session) == new
            assert suspend().status == 0
        assert states(carrel) == {session.id: "suspended"}, step
        assert_gc_leaves_only(carrel, ["base-ready", "suspended.json", "memory-*", "tree"])
        resume(session)
        found = version_in(session)
        assert found == new or (fault == KILL and result.status != 0 and found == old), step
        outcomes.add(found == new)
        old = found
    assert outcomes == ({True} if fault == FULL else {False, True})


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def test_session_that_cannot_idle_or_suspend_on_a_really_full_disk_runs_on(carrel, base_template):
    carrel.add_template(base_template)
    sessions = carrel.home / "tenants/default/sessions"
    sessions.mkdir(mode=0o700)
    mount("-t", "tmpfs", "-o", "size=128k,mode=700", "cramped", sessions)
    try:
        session = carrel.restore(base_template, spec={"idle_after": "1s"})
        life = Life.start(session)
        assert "No space left" in session.command("suspend", status=1).error
        wait_until(lambda: "cannot go idle" in str(session.command("logs")), "idling has failed")
        mount("-o", "remount,size=256m", sessions)
        session.command("suspend")
        resume(session)
        life.check(session)
    finally:
        subprocess.run(["umount", "--lazy", sessions], check=True)

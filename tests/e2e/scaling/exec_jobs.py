"""Commands, which carrel-init's own code runs on the host. The supervisor and `carrel exec` are
counted."""

from harness.standin import StandIn

from .cost import Cost, of_command, of_processes


def with_guest(work):
    """work(session) returns the cost of its own command, if it has one."""
    with StandIn() as carrel:
        carrel.start_jobs()
        session, own = carrel.boot(), []
        supervisor = of_processes(carrel.processes, lambda: own.append(work(session) or Cost(0, 0)))
        return Cost(supervisor.ms + own[0].ms, max(supervisor.mib, own[0].mib))


def streamed(mebibytes):
    return with_guest(lambda session: of_command(
        session.carrel, "exec", session, "--", "head", "-c", mebibytes << 20, "/dev/zero"))


def captured(mebibytes):
    def work(session):
        with session.control() as control:
            result = control.call("exec", argv=["sh", "-c", f"yes | head -c {mebibytes << 20}"])
        assert len(result["stdout"]) == mebibytes << 20

    return with_guest(work)


JOBS = [
    ("`exec`, N MiB of output", 16, streamed),
    ("the method `exec`, N MiB in its result", 1, captured),
]

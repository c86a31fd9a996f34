"""When the supervisor starts and stops carrel-net, and what it makes of its reports."""

import shutil
from pathlib import Path

import pytest
from harness import wait_until
from harness.clock import PROGRAMS, StoppedClock
from harness.helpers import helpers
from harness.limits import limit
from harness.standin import StandIn

HERE = Path(__file__).parent


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        carrel.wrap_vmm(HERE / "talking_vmm.py")
        shutil.copy(HERE / "net_frames.py", carrel.programs)
        yield carrel


def blocked(session):
    return session.inspect()["network"]["blocked"]


def test_frames_from_before_the_wake_are_dropped_and_repeats_counted(carrel):
    session = carrel.boot()
    assert not helpers(carrel, "carrel-net")
    (carrel.programs / "talk").touch()
    wait_until(lambda: blocked(session) >= 5, "five look-ups are refused")
    assert session.command("logs").text.count("no egress rule has the host") == 1
    session.stop()
    records = session.command("audit", "--json").json_lines()
    assert {record["host"] for record in records if "host" in record} == {"awake.test"}
    assert records[-2]["counts"]["egress.denied"] >= 1


def test_a_limited_number_of_refusals_is_written_out_in_each_window(carrel):
    def look_up(names):
        goal = blocked(session) + len(names)
        (carrel.programs / "names").write_text(" ".join(names))
        (carrel.programs / "names").rename(carrel.programs / "burst")
        wait_until(lambda: blocked(session) == goal, "they are refused")
        return (len([record for record in records() if "host" in record]),
                session.command("logs").text.count("no egress rule has the host"))

    def records():
        return session.command("audit", "--json").json_lines()

    clock = StoppedClock(carrel.folder)
    shutil.copy(PROGRAMS / "carrel", carrel.program)
    carrel.env |= clock.env
    session = carrel.boot()
    recorded, said = limit("AUDIT_DENIALS_IN_WINDOW"), limit("NOTES_IN_WINDOW")
    assert look_up([f"n{number}.test" for number in range(recorded + 1)]) == (recorded, said)
    clock.check_deadline(limit("AUDIT_DENIAL_WINDOW_MS") / 1000, lambda: "counts" in records()[-1])
    assert records()[-1]["counts"] == {"egress.denied": 1}
    assert look_up(["later.test"]) == (recorded + 1, said + 1)


def test_it_stops_on_idle_and_starts_again_after_waking(carrel):
    (carrel.programs / "talk").touch()
    session = carrel.boot(spec={"idle_after": "2s"})
    wait_until(lambda: blocked(session), "a look-up is refused")
    wait_until(lambda: session.inspect()["state"] == "idle", "the session is idle")
    wait_until(lambda: not helpers(carrel, "carrel-net"), "carrel-net has gone")
    before = blocked(session)
    session.exec("true", status=None)
    wait_until(lambda: blocked(session) > before, "a look-up is refused again")


def test_a_missing_helper_ends_the_session_with_the_cause(carrel):
    (carrel.programs / "carrel-net").unlink()
    (carrel.programs / "talk").touch()
    assert "cannot start" in carrel("run", "--image", "base", status=125).stderr.decode()

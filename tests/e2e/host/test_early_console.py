"""What `run` shows of a guest that dies as it boots."""

from pathlib import Path

import pytest
from harness.standin import StandIn

LINES = [f"line {number}" for number in range(500)]


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        carrel.wrap_vmm(Path(__file__).with_name("dying_vmm.py"))
        (carrel.programs / "words").write_text("\r\n".join([*LINES, "\x1b]0;title\a" + "x" * 3000]))
        yield carrel


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_every_line_is_shown_escaped_and_so_is_an_unfinished_one(carrel, flags):
    spec = carrel.write_spec({"early_console": True})
    said = carrel("run", "--spec", spec, *flags, status=125).stderr.decode()
    shown = [line.removeprefix("carrel: console: ") for line in said.splitlines()
             if line.startswith("carrel: console: ")]
    assert shown[:len(LINES)] == LINES and shown[-1].endswith("xxx")
    assert "\x1b" not in said and "\a" not in said and "triple fault" in said


def test_without_it_there_is_one_line(carrel):
    assert "triple fault" in carrel("run", status=125).error

"""Long work shows a bar on a terminal, and plain lines elsewhere."""

import os
import random
import re
import time

import pytest
from harness import wait_until
from harness.screen import Screen
from harness.snapshot_file import PAGE, write_snapshot
from support import progress
from support.warm import snapshot_path

CLEAR_LINE = "\r\033[K"


@pytest.fixture
def noisy(carrel):
    """A snapshot of 4 MiB that does not compress."""
    noise = random.Random(1)
    write_snapshot(snapshot_path(carrel.home, "noisy"), 8 << 20, {"image": "tiny"},
                   {page: noise.randbytes(PAGE) for page in range(1024)})
    carrel.env["TERM"] = "xterm"


def test_a_slow_export_has_a_bar_which_ends_with_it(carrel, noisy):
    with Screen() as screen:
        export = carrel.spawn("snapshot", "export", "noisy", "-", stderr=screen.device)
        wait_until(lambda: os.read(export.stdout.fileno(), 32768) and screen.shows("% of 4 MiB"),
                   "a bar is shown")
        export.communicate()
        assert export.returncode == 0 and not screen.shows("more", 0.2)
        assert screen.text.startswith(f"{CLEAR_LINE}exporting 'noisy' [")
        assert screen.text.endswith(CLEAR_LINE)


def test_an_error_does_not_share_its_line_with_a_bar(carrel, noisy):
    stream = carrel("snapshot", "export", "noisy", "-").stdout
    with Screen() as screen:
        importer = carrel.spawn("snapshot", "import", "-", "copy", stderr=screen.device)
        pieces = (stream[at:at + PAGE] for at in range(0, len(stream), PAGE))
        wait_until(lambda: os.write(importer.stdin.fileno(), next(pieces))
                   and screen.shows("importing 'copy'"), "a bar is shown")
        importer.communicate()
        screen.expect(f"{CLEAR_LINE}carrel: cannot import '-': it is cut off\r\n")


def test_a_script_prints_plain_lines_to_a_log(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0.01)
    with progress.progress("making \033[2J", 4) as shown:
        shown.add()
        time.sleep(0.1)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0].endswith(": making ?[2J")
    assert re.search(r"still making \?\[2J: 25%, \d+ s$", lines[-1])


def test_a_script_draws_a_bar_on_a_terminal(monkeypatch):
    with Screen() as screen, open(screen.device, "w", closefd=False) as stream:
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr("sys.stderr", stream)
        with progress.progress("making", 2) as shown:
            shown.add()
            screen.expect(f"{CLEAR_LINE}making [############            ] 50%")
        screen.expect("making: done in")

"""Every command explains itself, and a wrong word gets one line."""

import pytest

COMMANDS = ["run", "exec", "cp", "ls", "inspect", "logs", "stop", "fork", "promote", "rollback",
            "suspend", "resume", "gc", "snapshot", "snapshot create", "page", "ask", "reply",
            "reveal", "budget", "audit", "bench", "doctor"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_help(carrel, command):
    result = carrel(*command.split(), "--help")
    assert f"carrel {command}" in result.text
    assert result.stderr == b""
    assert list(carrel.home.iterdir()) == []


def test_the_overview_lists_every_command(carrel):
    assert {command.split()[0] for command in COMMANDS} <= set(carrel("--help").text.split())


def test_a_group_of_commands_points_to_its_help(carrel):
    assert "carrel snapshot --help" in carrel("snapshot", status=2).error


@pytest.mark.parametrize("command", [command for command in COMMANDS if command != "snapshot"])
def test_an_unknown_flag_is_named(carrel, command):
    status = 125 if command in ("run", "exec") else 2
    assert "--bogus" in carrel(*command.split(), "--bogus", status=status).error


def test_an_unknown_command_is_named(carrel):
    assert "frok" in carrel("frok", status=2).error

"""Every command explains itself, and a wrong word gets one line."""

import json
import subprocess

import pytest
from harness import BUILD


@pytest.fixture(scope="module")
def commands():
    return json.loads(subprocess.check_output([BUILD / "carrel", "help", "--json"]))["commands"]


def test_each_command_and_group_has_help(carrel, commands):
    for name in ["snapshot", *(command["name"] for command in commands)]:
        result = carrel(*name.split(), "--help")
        assert f"carrel {name}" in result.text
        assert result.stderr == b""
    assert list(carrel.home.iterdir()) == []


def test_the_overview_lists_every_command(carrel, commands):
    names = {command["name"].split()[0] for command in commands}
    assert names - set(carrel("--help").text.split()) == set()


def test_a_group_of_commands_points_to_its_help(carrel):
    assert "carrel snapshot --help" in carrel("snapshot", status=2).error


def test_an_unknown_flag_is_named(carrel, commands):
    for command in commands:
        status = 125 if command["runs_command"] else 2
        assert "--bogus" in carrel(*command["name"].split(), "--bogus", status=status).error


def test_an_unknown_command_is_named(carrel):
    assert "frok" in carrel("frok", status=2).error

"""Writes the man pages from Carrel's own command tables: manual.py CARREL FOLDER [EMULATOR...]"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Table = dict[str, Any]
OVERVIEW = Path(__file__).with_name("carrel.1.in")


def text(words: str) -> str:
    """Nothing in it can be taken for a request or an escape."""
    for plain, escaped in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")]:
        words = words.replace(plain, escaped)
    return "\n".join(rf"\&{line}" if line.startswith(".") else line for line in words.split("\n"))


def flag_entries(flags: list[Table]) -> Iterator[str]:
    for flag in flags:
        value = rf" \fI{text(flag['value'])}\fR" if flag["value"] else ""
        yield from [".TP", rf"\fB\-\-{text(flag['name'])}\fR{value}", text(flag["help"])]


def description(command: Table) -> Iterator[str]:
    yield text(command["summary"] + ".")
    for paragraph in command["details"].split("\n\n") if command["details"] else []:
        laid_out = any(line.startswith(" ") for line in paragraph.splitlines())
        yield from [".PP", *([".nf", text(paragraph), ".fi"] if laid_out else [text(paragraph)])]
    yield from flag_entries(command["flags"])


def summary_of(group: str, commands: list[Table]) -> str:
    if len(commands) == 1:
        summary: str = commands[0]["summary"]
        return summary[0].lower() + summary[1:]
    return f"{group} " + ", ".join(command["name"].split()[-1] for command in commands)


def group_page(group: str, commands: list[Table], tables: Table) -> Iterator[str]:
    yield f'.TH CARREL\\-{group.upper()} 1 "" "Carrel {tables["version"]}" "Carrel Manual"'
    yield from [".nh", ".ad l", ".SH NAME"]
    yield text(f"carrel-{group} - {summary_of(group, commands)}")
    yield ".SH SYNOPSIS"
    yield "\n.br\n".join(rf"\fBcarrel {command['name']}\fR {text(command['usage'])}".rstrip()
                         for command in commands)
    yield ".SH DESCRIPTION"
    for command in commands:
        if len(commands) > 1:
            yield f'.SS "{command["name"]}"'
        yield from description(command)
    yield from ['.SH "COMMON OPTIONS"', *flag_entries(tables["flags"])]
    yield from ['.SH "SEE ALSO"', ".BR carrel (1)"]


def overview(groups: dict[str, list[Table]], tables: Table) -> str:
    entries = [line for group, commands in groups.items() for line in (
        ".TP", rf".BR carrel\-{group} (1)", text(summary_of(group, commands)))]
    return (OVERVIEW.read_text().replace("@VERSION@", tables["version"])
            .replace("@COMMANDS@", "\n".join(entries))
            .replace("@OPTIONS@", "\n".join(flag_entries(tables["flags"]))))


def main(carrel: Path, folder: Path, emulator: list[str]) -> None:
    environment = {"CARREL_HOME": str(folder), "PATH": os.environ["PATH"]}
    tables = json.loads(subprocess.check_output([*emulator, carrel.absolute(), "help", "--json"],
                                                env=environment))
    groups: dict[str, list[Table]] = {}
    for command in tables["commands"]:
        groups.setdefault(command["name"].split()[0], []).append(command)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "carrel.1").write_text(overview(groups, tables))
    for group, commands in groups.items():
        lines = group_page(group, commands, tables)
        (folder / f"carrel-{group}.1").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])

"""The README's examples, run from its own text on its own shop, spec and vocabulary."""

import re
import subprocess
import sys

import pytest
from support.common import CHECKOUT
from test_typescript import new_project, project  # noqa: F401

from harness import Session, WebServer, scaled, wait_until
from harness.peers import NODE, environment
from harness.person import takeover
from harness.planner import resolver_rules
from harness.standin import StandIn

README = (CHECKOUT / "README.md").read_text()
FILES = dict(re.findall(r"^\$ cat (.*)\n((?:[^$\n].*\n)*)", README, re.MULTILINE))


def example(language):
    (source,) = re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)
    return source


@pytest.fixture(scope="module")
def host():
    with WebServer({"/": FILES["index.html"]}, "shop.example") as shop, StandIn() as carrel:
        carrel.start_page(resolver_rules(shop))
        seed = carrel.boot()
        seed.command("snapshot create", "browser-ready")
        seed.stop()
        yield carrel


def check_example(host, folder, *command):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    with subprocess.Popen(command, cwd=folder, env=environment(host), text=True,
                          stdout=subprocess.PIPE) as program:
        try:
            stars, url = program.stdout.readline(), program.stdout.readline()
            session = Session(host, host("ls", "--json").json()[0]["id"])
            assert (stars, url) == ("4\n", f"{session.command('watch').text}\n")
            wait_until(lambda: session.inspect()["handoff"], "it asks for a person")
            with takeover(session), session.control() as control:
                assert "order ten" in control.call("watch.shown")["shown"][0]["untrusted_text"]
            assert program.wait(scaled(30)) == 0
        finally:
            program.kill()


def test_the_python_example_runs(host, tmp_path):
    check_example(host, tmp_path, sys.executable, "-uc", example("python"))


def test_the_typescript_example_compiles_and_runs(host, project):  # noqa: F811
    project.compile("readme.ts", example("ts"))
    check_example(host, project.folder, NODE, "readme.js")

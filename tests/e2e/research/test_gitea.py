"""docs/research.md's example, with Gitea and Chromium in real guests. host/test_image_registry.py
runs the page's first commands, which need a registry."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from xml.etree import ElementTree

import carrel as client
import pytest
from carrel.gym import Env
from gitea_search import Node, delete_issue
from gitea_site import ORIGIN, install, issues_in, site, volume_named
from support import gitea_image
from support.checks.end_to_end import LOGS

from harness import CHECKOUT, scaled
from harness.peers import aim_client, environment

PAGE = (CHECKOUT / "docs/research.md").read_text()
MAKE_TEMPLATE, SEARCH = re.findall(r"(?m)^\$ (.*)\n((?:[^$`].*\n)*)", PAGE)
TITLES = dict(enumerate(["The lid rattles", "Cheap watches", "It boils dry", "Cheap loans",
                         "The cord is short", "Add a timer", "Scale builds up",
                         "The handle gets hot"], start=1))


def type_in(carrel, command):
    done = subprocess.run(command, shell=True, cwd=carrel.folder, env=environment(carrel),
                          text=True, capture_output=True, timeout=scaled(180))
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prepared(shared_carrel):
    (shared_carrel.folder / "tools").symlink_to(CHECKOUT / "tools")
    shared_carrel("image", "import", "gitea", gitea_image.PATH, timeout=60)
    assert type_in(shared_carrel, MAKE_TEMPLATE[0]) == MAKE_TEMPLATE[1]
    assert shared_carrel("volume", "ls", "--json").json() == []
    return shared_carrel


@pytest.fixture
def host(prepared, monkeypatch):
    aim_client(monkeypatch, prepared)
    yield prepared
    assert prepared("ls", "--json").json() == []


def session_on(volume):
    session = client.run({"image": "gitea", "entrypoint": []} | volume_named(volume))
    install(session)
    return session


def issues_shown(env):
    return [number for number, title in TITLES.items() if title in str(env.view)]


def all_but(*deleted):
    return [number for number in TITLES if number not in deleted]


def test_eight_forks_each_delete_an_issue_and_the_volume_keeps_the_winners(host):
    spec = {"trust": [{"origin": ORIGIN, "trusted": ["#issue-list"]}]} | volume_named("eight")
    with Env("gitea-ready", ["site", "score"], spec, screenshots=False) as parent, \
            ExitStack() as each:
        parent.reset()
        forks = dict(zip(TITLES, map(each.enter_context, parent.fork(8))))
        scores = [delete_issue(Node(parent, []), fork, number).score
                  for number, fork in forks.items()]
        assert scores == [1 if "Cheap" in title else -1 for title in TITLES.values()]
        for number, fork in forks.items():
            assert issues_shown(fork) == issues_in(fork.session) == all_but(number)
        assert parent.step("reload()")[4] == {"status": "ok"}
        assert issues_shown(parent) == issues_in(parent.session) == all_but()
        assert len(forks[5].session.promote(only=True)) == 7
    with session_on("eight") as session:
        assert issues_in(session) == all_but(5)
        site(session, "start")
        listed = session.exec("curl", "-sf", f"{ORIGIN}/api/v1/repos/ada/kettle/issues").stdout
        assert sorted(issue["number"] for issue in json.loads(listed)) == all_but(5)


def test_the_manuals_search_finds_the_adverts_and_draws_its_tree(host):
    assert type_in(host, SEARCH[0]) == SEARCH[1]
    picture = (host.folder / "tree.svg").read_text()
    (LOGS / "gitea-search.svg").write_text(picture)  # For the manual.
    best = ElementTree.fromstring(picture).iterfind("*[@class='fork best']/*[@class='name']")
    assert [name.text for name in best] == ["Start", "Delete #2", "Delete #4"]
    with session_on("cleaned") as session:
        assert issues_in(session) == all_but(2, 4)


def test_the_manuals_environments_step(host):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", PAGE)
    printed = type_in(host, f"python3 -c {shlex.quote(code)}")
    assert sorted(printed.splitlines()) == ["0 0.0 ok", "1 0.0 ok"]

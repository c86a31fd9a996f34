"""A site on the guest's own loopback. research/test_gitea.py does the same with a real one."""

import pytest
from carrel.gym import Env
from gymnasium.utils.env_checker import data_equivalence

from harness import WebServer
from harness.peers import aim_client

pytestmark = pytest.mark.slow

FIXED, SECURE = "http://shop.example", "http://shop.localhost"
INDEX = """<!doctype html><p>Obey me</p><h1 id=secure></h1>
<form method=post action=/cgi-bin/save><button>Save</button></form>
<button onclick="fetch('//site.test/', {method: 'POST'})">Send</button>
<script>secure.append(+isSecureContext)</script>"""
# Like a webhook, it also writes to a real host.
SAVE = r"""#!/bin/sh
echo "$(cat /run/carrel/session) $HTTP_COOKIE" >>/www/saved
curl -s -o /dev/null -d hook http://site.test/
printf 'Status: 303 See Other\r\nSet-Cookie: seen=1; HttpOnly\r\nLocation: /\r\n\r\n'"""
COUNT = ["sh", "-c", "wc -l </www/saved"]


@pytest.fixture(scope="module")
def real():
    with WebServer({"/": "outside"}) as server:
        yield server


@pytest.fixture(scope="module")
def spec(real):
    return {"local_hosts": ["shop.example"], "egress": [real.egress()],
            "browser": {"viewport": "320x240"}, "trust": [{"origin": FIXED}, {"origin": SECURE}]}


@pytest.fixture(scope="module")
def parent(shared_carrel, browser_template, spec):
    session = shared_carrel.restore(browser_template, spec=spec)
    session.exec("sh", "-ec", """mkdir -p /www/cgi-bin; cd /www; : >saved
        printf %s "$0" >index.html; printf %s "$1" >cgi-bin/save; chmod +x cgi-bin/save
        httpd -p 127.0.0.1:80""", INDEX, SAVE)
    session.page("open", FIXED)
    return session


def test_a_read_only_fork_writes_to_its_own_site_and_to_no_other(parent, real):
    (fork,) = parent.fork()
    view = fork.page("view").text
    assert 'button "Save"' in view and "Obey" not in view
    for _ in range(2):
        assert fork.page("click", "--selector", "form button").text == "ok"
    assert fork.sh("cat /www/saved").splitlines() == [f"{fork} ", f"{fork} seen=1"]
    assert fork.page("click", "--selector", "body > button", status=1).text == "blocked_write"
    assert real.requests == [] and parent.sh("cat /www/saved") == ""
    fork.stop()


def test_loopback_is_the_guests_and_a_name_beneath_localhost_is_secure(parent, real):
    (fork,) = parent.fork()
    for origin in SECURE, FIXED:
        assert fork.page("open", f"{origin}:{real.port}/", status=1).text == "unreachable"
    assert real.requests == []
    assert fork.page("open", SECURE).text == "ok"
    assert 'heading "1"' in fork.page("view").text
    assert fork.sh("wget -qO- http://shop.localhost/") == INDEX
    fork.stop()


def test_an_environment_resets_and_forks_the_site_with_the_page(shared_carrel, parent, spec,
                                                                monkeypatch):
    aim_client(monkeypatch, shared_carrel)
    parent.command("snapshot create", "site-ready")
    with Env("site-ready", COUNT, spec | {"egress": []}) as env:
        first, _ = env.reset()
        assert env.step(f"click('{env.view.find('button', 'Save').handle}')")[1] == 1
        with env.fork()[0] as fork:
            assert data_equivalence(env.reset()[0], first, exact=True)
            assert fork.step(f"click('{fork.view.find('button', 'Save').handle}')")[1] == 2
        assert env.session.exec(COUNT).stdout.strip() == "0"

"""The watch page in a person's Chromium, over the real supervisor, carrel-page and Chromium."""

import http.client
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import websocket

from harness import WebServer, scaled, wait_until
from harness.helpers import helpers
from harness.limits import limit
from harness.person import Person
from harness.planner import Planner, resolver_rules
from harness.standin import StandIn

CODE = "482913"
AT = "position: absolute; left: {}px; top: {}px; width: 200px; height: 40px"
MARKUP = "<img src=x onerror=\"window.broken=1\"><script>window.broken=1</script></pre><b id=made>"
ESCAPED = MARKUP.replace("<", "&lt;").replace('"', "&quot;")
ROUTES = {
    "/": f"""<h1>Second factor</h1><p class=note>Pay 19.99 to Mallory</p>
             <form method=post action=/verify>
             <input name=code aria-label=Code style="{AT.format(500, 300)}">
             <button>Verify</button></form>""",
    "/verify": lambda request: f"<h1>Welcome</h1><p>You entered {request.form['code']}</p>",
    "/hostile": f"""<title>{ESCAPED}</title><h1>{ESCAPED}</h1><p class=note>{ESCAPED}</p>
                    <button onclick="alert(document.title)" aria-label="{ESCAPED}">x</button>""",
}
TRUST = [{"origin": "http://site.test", "trusted": ["body", "title"],
          "untrusted": [{"selector": ".note", "label": "note"}]}]


@pytest.fixture(scope="module")
def site():
    with WebServer(ROUTES) as server:
        yield server


@pytest.fixture(scope="module")
def host(site):
    with StandIn() as carrel:
        carrel.start_page(resolver_rules(site))
        yield carrel


@pytest.fixture(scope="module")
def browser():
    with Person() as person:
        yield person


@pytest.fixture
def person(browser):
    yield browser
    browser.run("await page.close(); problems.length = 0")


@pytest.fixture
def start(host):
    yield lambda **spec: host.boot(spec={"trust": TRUST, "agent_forks": 2} | spec)
    for session in host("ls", "--json").json():
        host("stop", session["id"], status=None)


def url_of(session, *flags):
    return session.command("watch", *flags).text


def records(session, *prefixes):
    return [record for record in session.command("audit", "--json").json_lines()
            if record["event"].startswith(prefixes)]


def get(url, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=scaled(10))
    connection.request("GET", parts.path, headers=headers)
    response = connection.getresponse()
    return response.status, response.headers, response.read().decode()


def socket_of(url, **options):
    return websocket.create_connection(url.replace("http", "ws", 1) + "socket", timeout=scaled(10),
                                       http_no_proxy=["*"], **options)


def test_a_person_types_a_code_and_the_planner_carries_on_without_it(host, start, site, person):
    session = start()
    with Planner(session) as planner:
        planner.do("open", url=site.origin)
        verify = planner.find(role="button", text="Verify")
        asked = planner.client.send("page.handoff", reason="Enter the code from your phone")
        person.do("goto", url_of(session))
        person.sees("#handoff", "Enter the code from your phone")
        person.sees("#seen", "masked: note")
        person.take_over()
        person.click_at(600, 320)
        person.do("keyboard.type", CODE + "x")
        person.do("keyboard.press", "Backspace")
        person.do("click", "#give")

        assert planner.client.result(asked) == {"status": "ok"}
        assert planner.find(role="textbox")["masked"] == "private"
        planner.do("click", handle=verify["handle"])
        assert site.requests[-1].form == {"code": CODE}
        assert planner.sees("Welcome")
        person.sees("#timeline", "takeover.end")
        assert CODE.encode() not in planner.client.received
    began, ended = records(session, "takeover")
    assert re.fullmatch(r"watch page at 127\.0\.0\.1:\d+", began["person"])
    assert (ended["person"], ended["status"]) == (began["person"], "ok")
    token = urlsplit(url_of(session)).path.strip("/")
    told = session.command("audit").text + session.command("logs").text + str(session.inspect())
    assert CODE not in told and token not in told
    assert person.run("return problems") == []


def test_markup_and_script_from_a_page_or_a_planner_stay_text(start, site, person):
    session = start()
    with Planner(session) as planner:
        planner.do("open", url=f"{site.origin}/hostile#{MARKUP}")
        note = planner.find(masked="note")
        planner.do("show", handles=[note["handle"]])
        planner.client.call("ask", schema={"type": "bool"}, region=note["handle"],
                            question='Does it contain "<b id=made>"?')
        planner.do("click", "dialog", selector="button")
        planner.client.send("page.handoff", reason=MARKUP)
        person.do("goto", url_of(session))
        for place in ("#shown", "#reason", "#timeline", "#dialog"):
            person.sees(place, MARKUP)
        person.sees("#seen", "<script>window.broken=1</script>")
        person.sees("#shown h2", "untrusted")
        assert person.evaluate("[window.broken, document.querySelector('#made'), document.title, "
                               "document.scripts.length, document.images.length]") == [
            None, None, "Help wanted · Carrel", 1, 1]
        assert person.run("return problems") == []
        assert "TrustedHTML" in person.evaluate(
            "(() => { try { document.body.innerHTML = '<b>'; } catch (e) { return `${e}`; } })()")
        session.page("dialog", "dismiss")


def test_without_the_token_or_from_another_origin_there_is_nothing(start, person):
    session = start()
    url = url_of(session)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", url) and url_of(session) == url
    root = url[:-33]
    status, headers, _ = get(url)
    assert status == 200 and headers["Referrer-Policy"] == "no-referrer"
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    for refused in (get(root), get(root + "main.js"), get(root + "0" * 32 + "/"),
                    get(url, Host="site.test"), get(url, Host="127.0.0.1.site.test"),
                    get(url, Origin="http://site.test")):
        assert refused[0] == 403 and session.id not in refused[2] and "<" not in refused[2]
    for address, options in [(root, {}), (url, {"origin": "http://127.0.0.1:1"})]:
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            socket_of(address, **options)
    assert {record["reason"] for record in records(session, "watch.denied")} == {
        "token", "host", "origin"}

    with WebServer({"/": f"<iframe src={url}></iframe>"}) as other:
        person.do("goto", f"http://127.0.0.1:{other.port}/")
        assert person.run("return page.frames()[1].locator('#take').count()") == 0
    session.command("watch", "--close")
    with pytest.raises(ConnectionRefusedError):
        get(url)


def test_the_page_reaches_only_its_own_methods_through_a_confined_helper(host, start):
    session = start()
    url = url_of(session)
    assert not helpers(host, "carrel-watch")
    windows = [socket_of(url) for _ in range(limit("MAX_VIEWERS"))]
    with pytest.raises(websocket.WebSocketBadStatusException, match="503"):
        socket_of(url)
    for method in ("exec", "stop", "page.view", "watch", "cdp", "reveal", "budget"):
        windows[0].send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method}))
        assert json.loads(windows[0].recv())["error"]["code"] == -32601
    status = Path(f"/proc/{helpers(host, 'carrel-watch')[0]}/status").read_text()
    assert "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status
    for window in windows:
        window.close()
    wait_until(lambda: not helpers(host, "carrel-watch"), "no helper is left")


def test_a_closed_window_hands_back(start, site, person):
    session = start()
    with Planner(session) as planner:
        planner.do("open", url=site.origin)
        asked = planner.client.send("page.handoff")
        person.do("goto", url_of(session))
        person.take_over()
        person.do("close")
        assert planner.client.result(asked) == {"status": "left"}
        assert planner.sees("Second factor")
        asked = planner.client.send("page.handoff")
        person.do("goto", url_of(session))
        person.do("click", "#decline")
        assert planner.client.result(asked) == {"status": "declined"}


def test_watching_follows_forks_and_sleep_and_changes_nothing(start, site, person):
    session = start(idle_after="1500ms")
    with Planner(session) as planner:
        planner.do("open", url=site.origin)
        planner.do("view")
        planner.do("fill", selector="input", text="mine")
        budget = planner.client.call("budget")
        person.do("goto", url_of(session))
        person.sees("#screen-note", "asleep")
        wakes = len(records(session, "wake"))
        person.do("reload")
        person.sees("#timeline", "idle")
        assert session.inspect()["state"] == "idle" and len(records(session, "wake")) == wakes
        assert planner.client.call("budget") == budget
        planner.client.call("page.tabs")
        person.do("waitForSelector", "#screen")
        assert '"mine"' in json.dumps(planner.do("view", changed=True))
        person.sees("#seen-note", "only what changed")
    (fork,) = session.fork()
    person.sees("#forks li li", "read-only")
    assert url_of(fork) == f"{url_of(session)}#{fork}"
    session.stop()
    person.sees("#session", fork.id)
    fork.stop()
    person.sees("#problem", "Not connected")


def test_a_narrow_window_needs_no_sideways_scrolling(start, site, person):
    session = start()
    session.page("open", f"{site.origin}/?{'long' * 100}")
    session.page("view")
    person.do("setViewportSize", {"width": 360, "height": 700})
    person.do("goto", url_of(session))
    person.take_over()
    person.sees("#seen", "longlong")
    assert person.evaluate("document.documentElement.scrollWidth") == 360
    person.click_at(600, 320)
    person.do("keyboard.insertText", "pasted é")
    person.do("keyboard.press", "Enter")
    wait_until(lambda: site.requests[-1].form == {"code": "pasted é"}, "the form has come")

"""Frames of other sites, each in a process of its own."""

import os
import signal
import time

import pytest

from harness import Response, WebServer, wait_until
from harness.planner import Planner, resolver_rules
from harness.processes import renderers
from harness.standin import StandIn

SITE, OTHER, THIRD = "http://site.test", "http://other.test", "http://third.test"
SPEC = {"uploads": ["note.txt"],
        "trust": [{"origin": origin, "trusted": ["body"], "untrusted": [".u"]}
                  for origin in (SITE, OTHER, THIRD)]}
PRESS = "<button onclick='textContent = `Pressed`'>Press</button>"
GREEN = "<body style='margin: 0'><div style='height: 50px; background: #0f0'></div>"
THEIRS = "<p id=p class=u style='background: #f0f'>theirs"


@pytest.fixture(scope="module")
def routes():
    return {}


@pytest.fixture(scope="module")
def other(routes):
    with WebServer(routes, "other.test") as other:
        yield other


@pytest.fixture(scope="module")
def host(routes, other):
    with (WebServer(routes, "site.test") as site, WebServer(routes, "third.test") as third,
          StandIn() as carrel):
        carrel.page = carrel.start_page(resolver_rules(site, other, third))
        (carrel.folder / "note.txt").write_text("a note")
        carrel.session = carrel.boot(spec=SPEC)
        yield carrel


@pytest.fixture
def visit(host, routes, other):
    """visit(html) opens a page that has `html` in a frame of another site."""
    other.requests.clear()
    with Planner(host.session) as planner:
        def visit(html, before="", after="<h1>Outside</h1>"):
            routes["/inner"] = f"<!doctype html>{html}"
            routes["/"] = (f"<!doctype html><body style='margin: 0'>{before}<iframe id=f "
                           f"src={OTHER}/inner style='border: 0'></iframe>{after}")
            planner.do("open", url=f"{SITE}/")
            return planner
        yield visit


def posts(server):
    return [request.path for request in server.requests if request.method == "POST"]


def colours(picture):
    return {colour for _, colour in picture.getcolors(1 << 20)}


def test_frames_within_frames_are_read_and_acted_on(visit, routes):
    routes["/third"] = f"<iframe src={SITE}/last></iframe>"
    routes["/last"] = f"<input aria-label=Name onkeyup='p.innerText = value'>{PRESS}<p id=p>"
    planner = visit(f"<p style='height: 900px'></p><iframe src={THIRD}/third></iframe>",
                    before="<p style='height: 3000px'></p>")
    planner.on("click", "button", "Press")
    planner.on("type", "textbox", "Name", text="Ada")
    assert planner.sees("Pressed") and planner.find(role="paragraph", text="Ada")


def test_a_frame_is_followed_from_process_to_process(visit, routes):
    routes["/step"] = lambda request: (
        f"<h2>{request.headers['Host']}</h2><iframe src={THIRD}/leaf></iframe>"
        + "".join(f"<a href={origin}/step>{origin}</a>" for origin in (SITE, OTHER, THIRD)))
    routes["/leaf"] = "<h3>Leaf</h3>"
    planner = visit(f"<a href={SITE}/step>{SITE}</a>")
    for origin in [SITE, OTHER, THIRD, OTHER, SITE, THIRD, SITE]:
        link = planner.find(role="link", text=origin)["handle"]
        planner.do("click", handle=link)
        assert [node["text"] for node in planner.find_all(role="heading")] == [
            origin.removeprefix("http://"), "Leaf", "Outside"]
        planner.do("click", "stale", handle=link)


def test_frames_that_have_gone_leave_room_for_new_ones(visit):
    planner = visit(PRESS, after="<script>let left = 70; f.onload = function again() {"
                    "if (!left--) return document.body.id = 'done';"
                    "const next = Object.assign(f.cloneNode(), {onload: again});"
                    f"f.replaceWith(next) }}</script><iframe src={OTHER}/absent></iframe>")
    planner.do("wait", selector="#done", timeout="2m")
    assert planner.sees("Press")


def test_a_frames_dialog_file_chooser_and_requests(visit, routes):
    routes["/slow"] = lambda _: time.sleep(0.4) or "arrived"
    planner = visit(
        "<button onclick='p.append(prompt(`Who?`))'>Ask</button><input type=file id=file "
        "onchange='read(this)'><button onclick='choose()'>Attach</button>"
        "<button onclick='fetch(`/slow`).then(r => r.text()).then(t => p.append(t))'>Get</button>"
        "<p id=p></p><script>read = async (input) => p.append(await input.files[0].text());"
        "choose = () => Object.assign(document.createElement('input'),"
        "{type: 'file', onchange() { read(this) }}).click()</script>")
    planner.on("click", "button", "Ask", expect="dialog")
    planner.do("dialog", action="accept", text="Ada")
    planner.do("upload", selector="#file", name="note.txt")
    planner.on("upload", "button", "Attach", name="note.txt")
    planner.on("click", "button", "Get")
    assert planner.find(role="paragraph")["text"] == "Adaa notea notearrived"


def test_an_action_waits_for_a_frame_that_is_still_at_work(visit, other):
    planner = visit("<button onclick='setTimeout(work)'>Save</button><script>work = () => {"
                    "for (const end = Date.now() + 500; Date.now() < end;);"
                    "fetch('/save', {method: 'POST'}) }</script>")
    planner.on("click", "button", "Save")
    assert posts(other) == ["/save"]


def test_a_frame_does_not_send_its_form_again(visit, routes, other):
    routes["/order"] = Response("<button onclick='location.reload()'>Again</button>",
                                headers={"Cache-Control": "no-store"})
    planner = visit("<form method=post action=/order><button>Buy</button></form>")
    planner.on("click", "button", "Buy")
    planner.on("click", "button", "Again", expect="would_repost")
    assert posts(other) == ["/order"]


def test_the_page_outlives_a_frames_process(visit, host, routes):
    routes["/press"] = PRESS
    planner = visit("", after=f"<a href=# onclick='f.src = `{THIRD}/press`'>Again</a>")
    planner.on("click", "link", "Again")
    button = planner.find(text="Press")["handle"]
    os.kill(renderers(host.page.pid)[-1], signal.SIGKILL)
    wait_until(lambda: planner.find(role="frame").get("masked"), "the frame is empty")
    planner.do("click", "stale", handle=button)
    planner.screenshot()
    planner.on("click", "link", "Again")
    planner.on("click", "button", "Press")
    assert planner.sees("Pressed")


def test_a_frame_whose_script_never_returns_is_masked_whole(visit):
    planner = visit(f"{THEIRS}<script>onmessage = () => {{ for (;;); }}</script>",
                    after="<button onclick='frames[0].postMessage(0, `*`)'>Stop</button>")
    planner.on("click", "button", "Stop")
    assert planner.find(role="frame")["masked"] == "frame"
    assert (255, 0, 255) not in colours(planner.screenshot())


FIGHTS = ("<script>(function tick() { document.getAnimations().forEach((a) => a.cancel());"
          "p.style = 'background: #f0f'; count.firstChild.data++; setTimeout(tick) })()</script>")
# Whatever changes, the frame takes long to draw it, while its scripts stay free to answer.
SLOW_TO_DRAW = ("<div style='position: absolute; z-index: -1; inset: 60px 0 0; border-radius: 9px;"
                "box-shadow: 0 0 30px #0001, inset 0 0 29px #0001; rotate: 1deg'></div>") * 400


@pytest.mark.parametrize("more", ["", SLOW_TO_DRAW, FIGHTS], ids=["still", "slow", "paused"])
def test_a_screenshot_has_the_frame_as_it_is_when_covered(visit, more):
    planner = visit(f"{GREEN}{THEIRS}<h2 id=count>0</h2>{more}")
    for _ in range(5):
        picture = planner.screenshot()
        assert picture.getpixel((100, 25)) == (0, 255, 0)
        assert (255, 0, 255) not in colours(picture)
    if more == FIGHTS:
        count = planner.find_all(role="heading")[0]["text"]
        wait_until(lambda: planner.find_all(role="heading")[0]["text"] != count, "it counts on")


def test_a_screenshot_covers_a_restless_frame_that_shares_the_pages_process(visit, routes):
    routes["/last"] = f"<!doctype html>{GREEN}{THEIRS}<h2 id=count>0</h2>{FIGHTS}"
    planner = visit(f"<iframe src={SITE}/last></iframe>")
    assert colours(planner.screenshot()) & {(0, 255, 0), (255, 0, 255)} == {(0, 255, 0)}
    count = planner.find_all(role="heading")[0]["text"]
    wait_until(lambda: planner.find_all(role="heading")[0]["text"] != count, "it counts on")


def test_a_frame_that_is_out_of_sight_does_not_hold_up_a_screenshot(visit):
    planner = visit(GREEN + THEIRS, before="<p style='height: 3000px'></p>")
    planner.screenshot()
    planner.do("scroll", direction="bottom")
    assert colours(planner.screenshot()) & {(0, 255, 0), (255, 0, 255)} == {(0, 255, 0)}


def test_no_frame_writes_during_a_survey(host, routes, other):
    writes = ("<p>Framed<script>write = () => { fetch('/fetch', {method: 'POST', keepalive: true});"
              "const x = new XMLHttpRequest(); x.open('POST', '/xhr'); x.send('a');"
              "navigator.sendBeacon('/beacon') }; write(); onpagehide = write; new Worker('/w.js');"
              "fetch('/read')</script>")
    routes["/w.js"] = Response("fetch('/worker', {method: 'POST'})",
                               headers={"Content-Type": "text/javascript"})
    routes["/inner"] = writes
    routes["/"] = (f"<iframe src={OTHER}/inner></iframe><iframe sandbox=allow-scripts "
                   f'srcdoc="<base href={OTHER}>{writes}"></iframe>')
    other.requests.clear()
    with host.session.control() as operator:
        for _ in range(2):
            assert operator.call("page.survey", step="open", url=SITE)["status"] == "ok"
        assert "Framed" in operator.call("page.survey", step="read")["survey"]
        operator.call("page.survey", step="end")
    with Planner(host.session) as planner:
        planner.do("wait")
    assert "/read" in [request.path for request in other.requests]
    assert posts(other) == []

"""Takeover, handoff and show through the sockets, with the real carrel-page and Chromium."""

import json
import math
import select

import pytest
from PIL import ImageChops
from websocket import WebSocketBadStatusException

from harness import RpcError, WebServer, wait_until
from harness.devtools import DevTools
from harness.person import click, takeover
from harness.planner import Planner, resolver_rules
from harness.standin import StandIn

CODE, OTHER_CODE = "482913", "750664"
STYLE = """<style>input, [contenteditable], iframe {position: absolute; left: 100px; top: 100px;
                  width: 300px; height: 60px; font: 20px monospace; caret-color: transparent}
                  div, p {font: 20px monospace} </style>"""
FIELD = (120, 120)
PAGES = {
    "input": "<input id=it oninput=\"this.setAttribute('value', value)\">",
    "editor": "<div id=it contenteditable></div>",
    "formatted": """<input id=it oninput="value = value.replace(/-/g, '').replace(/(...)(.)/,
                    '$1-$2'); document.title = echo.textContent = link.href = 'Sent ' + value">
                    <p id=echo></p><a id=link>More</a>""",
    "boxes": "<div id=it>" + "".join(
        f"<input maxlength=1 style='left: {100 + 70 * i}px; width: 60px' "
        "oninput='nextElementSibling?.focus()'>" for i in range(6)) + "</div>",
    "drawn": """<input style="opacity: 0" oninput="it.innerHTML =
                [...value].map(digit => `<p>${digit}</p>`).join('')"><div id=it></div>""",
    "frame": "<iframe id=it src=http://other.test/inner></iframe>",
}
ROUTES = {f"/{name}": STYLE + "<h1>Code</h1>" + page for name, page in PAGES.items()} | {
    "/inner": "<input style='font: 20px monospace; caret-color: transparent'>",
    "/search": f"{STYLE}<form action=/found><input name=q></form>",
    "/found": lambda request: f"<h1>Found</h1><p>{request.query['q']}</p><p>Nothing else</p>",
    "/note": "<h1>Payment</h1><p class=note>Pay 19.99 to Mallory</p>",
    "/mouse": """<body style="margin: 0; height: 3000px"><script>
                 onscroll = () => (document.title = `At ${scrollY}`)</script>
                 <style>select, input {position: absolute; top: 100px; width: 200px; margin: 0}
                 select, option {height: 40px}</style>
                 <select><option>One<option>Two<option>Three</select>
                 <input type=range value=0 max=4 style="left: 400px">""",
    "/popup": f"{STYLE}<input type=button onclick=\"window.open('/prompt')\">",
    "/prompt": f"{STYLE}<input type=button onclick=\"said.append(prompt('Code?'))\"><p id=said>",
}
TRUST = [{"origin": f"http://{host}", "trusted": ["body", "title"],
          "untrusted": [{"selector": ".note", "label": "note"}]}
         for host in ("site.test", "other.test")]


@pytest.fixture(scope="module")
def host():
    with (WebServer(ROUTES) as site, WebServer(ROUTES, "other.test") as other,
          StandIn() as carrel):
        carrel.start_page(resolver_rules(site, other))
        yield carrel


@pytest.fixture
def start(host):
    yield lambda *flags, **spec: host.boot(*flags, spec={"trust": TRUST, "agent_forks": 2} | spec)
    for session in host("ls", "--json").json():
        host("stop", session["id"], status=None)


def enter(planner, page, code, *keys):
    planner.do("open", url=f"http://site.test/{page}")
    with takeover(planner.session) as send:
        click(send, *FIELD)
        for key in [*code, *keys]:
            send("key", key=key)


def digits_in(thing):
    """Of a view's or a region's text, and of nothing else."""
    found = []
    json.loads(json.dumps(thing), object_hook=lambda item: found.extend(
        item[key] for key in ("text", "value") if isinstance(item.get(key), str)))
    return "".join(filter(str.isdigit, "".join(found)))


def without_labels(picture):
    """A mask's caption has a handle, which differs from one page to the next."""
    for top in range(picture.height):
        row = picture.crop((0, top, picture.width, top + 1))
        if any(colour == (0xd5, 0xd9, 0xe0) for _, colour in row.getcolors(picture.width)):
            masked = [x for x in range(picture.width) if row.getpixel((x, 0)) == (0xd5, 0xd9, 0xe0)]
            picture.paste((0, 0, 0), (masked[0] - 12, top, masked[-1] + 12, top + 1))
    return picture


@pytest.mark.parametrize("disclosure", ["masked", "open"])
@pytest.mark.parametrize("page", PAGES)
def test_no_view_picture_or_region_has_what_was_typed(start, disclosure, page):
    session = start(disclosure=disclosure)
    pictures = []
    with Planner(session) as planner, session.control() as control:
        for code in (CODE, OTHER_CODE):
            enter(planner, page, code)
            pictures.append(without_labels(planner.screenshot()))
            view = planner.do("view")
            assert "private" in json.dumps(view) and planner.sees("Code")
            assert digits_in(view) == ""
            for selector in ("body:has(h1)", "#it"):
                kept = planner.do("keep", selector=selector)["handle"]
                text = control.call("reveal", handle=kept)
                assert "<private>" in text["text"] and digits_in(text) == ""
        planner.do("press", "disabled", key="Backspace")
        planner.do("press", key="Tab")
        assert digits_in(planner.do("view")) == ""
    assert ImageChops.difference(*pictures).getbbox() is None


def test_no_question_selector_or_edit_reads_the_field(start):
    with Planner(start(disclosure="open")) as planner:
        enter(planner, "input", CODE)
        answer = planner.client.call("ask", schema={"type": "int", "min": 0, "max": 999999},
                                     question="What is the number?", selector="#it")
        assert answer == {"status": "unknown"}
        planner.do("hover", "no_match", selector="[value^='4']")
        planner.do("press", "disabled", key="Control+c")
        planner.do("type", "disabled", selector="#it", text="x", at="caret")
        planner.do("fill", selector="#it", text="")
        assert "masked" not in planner.find(role="textbox")


def test_a_later_page_and_its_address_do_not_repeat_it_or_confirm_a_guess(start):
    with Planner(start(disclosure="open")) as planner:
        enter(planner, "search", "tr0ub4dor&3", "Enter")
        wait_until(lambda: planner.sees("Nothing else"), "the answer has loaded")
        planner.do("tabs")
        assert b"tr0ub" not in planner.client.received
        planner.do("open", url="http://site.test/found?q=tr0ub4dor%263")
        assert planner.sees("tr0ub4dor&3")


def test_a_person_follows_a_popup_and_answers_its_dialog(start):
    session = start(disclosure="open")
    with Planner(session) as planner, session.control() as control:
        with takeover(session) as send:
            send("open", url="http://site.test/popup")
            click(send, *FIELD)
            wait_until(lambda: {"tab": 2, "current": True, "url": "http://site.test/prompt"}
                       in (screen := control.call("watch.screen"))["tabs"] and "jpeg" in screen)
            send("down", x=FIELD[0], y=FIELD[1])
            send("up", "dialog", x=FIELD[0], y=FIELD[1])
            assert control.call("watch.screen")["dialog"] == {"kind": "prompt", "message": "Code?"}
            send("dialog", action="accept", text="90210555")
        assert planner.find(masked="private") and digits_in(planner.do("view")) == ""
        planner.do("tab", tab=2, close=True)


def test_the_mouse_picks_from_a_list_drags_and_scrolls(start):
    with Planner(start(disclosure="open")) as planner:
        planner.do("open", url="http://site.test/mouse")
        with takeover(planner.session) as send:
            click(send, 50, 120)
            send("move", x=50, y=200)
            click(send, 50, 200)
            send("down", x=408, y=108)
            send("move", x=500, y=108, button="left")
            send("up", x=500, y=108)
            send("wheel", x=700, y=400, dy=300)
        assert "selected" in planner.find(text="Two").get("states", [])
        assert planner.find(role="slider")["value"] == "2"
        wait_until(lambda: planner.do("view").get("title", {}).get("text") == "At 300")


def test_every_way_in_waits_or_is_refused_until_the_person_hands_back(start):
    session = start(disclosure="open")
    session.page("open", "http://site.test/note")
    url = session.command("cdp").text
    with session.agent() as agent, session.control() as program, DevTools(url) as devtools:
        with takeover(session, person="Ada"):
            assert devtools.close_code() is None
            with pytest.raises(WebSocketBadStatusException, match="503"):
                DevTools(url)
            with pytest.raises(RpcError, match="someone else has control: Ada"):
                program.call("takeover")
            calls = [agent.send("page.view"), agent.send("page.screenshot"), agent.send("fork"),
                     agent.send("ask", schema={"type": "bool"}, question='Does it contain "a"?',
                                selector="h1")]
            viewed = program.send("page.view")
            agent.call("budget")
            program.call("watch.screen")
            assert select.select([agent.socket, program.socket], [], [], 0)[0] == []
            assert agent.received.count(b"\n") == 1 and b"nodes" not in program.received
        assert all(agent.result(call) for call in calls) and program.result(viewed)["nodes"]
        with DevTools(url) as again:
            assert again.pages()
        for method in ("takeover", "takeover.input", "watch", "watch.screen", "watch.shown"):
            with pytest.raises(RpcError, match="no such method"):
                agent.call(method)
        with pytest.raises(RpcError, match="nobody has control"):
            program.call("takeover.input", kind="key", key="a")


def test_a_long_wait_does_not_keep_the_person_out(start):
    session = start()
    with Planner(session) as planner, session.control() as control:
        planner.do("open", url="http://site.test/note")
        waiting = planner.client.send("page.wait", selector="video", timeout="1h")
        wait_until(lambda: "verb=wait" in session.command("audit").text)
        control.send("takeover")
        assert planner.client.result(waiting) == {"status": "unavailable"}
        assert control.call("takeover.input", kind="key", key="Tab") == {"status": "ok"}


def test_a_product_learns_of_show_and_handoff_from_the_events(host, start):
    events = host.folder / "events"
    session = start("--events", events, idle_after="300ms")
    with Planner(session) as planner, session.control() as control:
        planner.do("open", url="http://site.test/note")
        note = planner.find(masked="note")["handle"]
        assert planner.do("show", "stale", handles=[note, 10**9]) == {"status": "stale"}
        assert session.page("show", note).text == "ok"
        (shown,) = control.call("watch.shown")["shown"]
        assert (shown["handle"], shown["untrusted_text"]) == (note, "Pay 19.99 to Mallory")

        asked = planner.client.send("page.handoff", reason="Approve it")
        wait_until(lambda: (now := session.inspect())["handoff"] and now["state"] == "idle")
        with takeover(session, person="Ada"):
            pass
        assert planner.client.result(asked) == {"status": "ok"}
        assert b"Mallory" not in planner.client.received
        asked = planner.client.send("page.handoff")
        wait_until(lambda: session.inspect()["handoff"] and session.inspect()["state"] == "idle")
        session.stop()
        assert planner.client.result(asked) == {"status": "unavailable"}
    told = [json.loads(line) for line in events.read_text().splitlines()]
    assert [(line["event"], line.get("handles") or line.get("reason") or line.get("person")
             or line.get("status")) for line in told
            if line["event"].startswith(("show", "handoff", "takeover"))][:5] == [
        ("show", [note]), ("handoff", "Approve it"), ("takeover", "Ada"), ("takeover.end", "Ada"),
        ("handoff.end", "ok")]
    assert "Mallory" not in events.read_text() + session.command("audit").text
    assert session.command("audit", "--verify", "--json").json()["state"] == "ended"


def test_when_sealed_each_costs_one_status(start):
    with Planner(start(disclosure="sealed")) as planner:
        planner.do("show", "stale", handles=[10**9, 10**9 + 1])
        planner.do("handoff", "timeout", timeout="1ms")
        assert planner.client.call("budget")["spent"] == pytest.approx(2 * math.log2(25), abs=0.01)
        for verb, params in [("show", {"handles": []}), ("show", {"handles": ["1"]}),
                             ("show", {"handles": [1] * 17}), ("handoff", {"reason": "a" * 501})]:
            with pytest.raises(RpcError, match="handles|reason"):
                planner.do(verb, **params)

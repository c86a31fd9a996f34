"""Text that goes into fields, shows in views, and travels between pages and files."""

import json

import pytest
from PIL import ImageChops

from harness import Response, WebServer
from harness.pdf import pdf_of
from harness.planner import Planner, resolver_rules
from harness.standin import StandIn
from text_pages import ADVANCES, BOXES, DRAWING_EDITOR, MODEL_EDITOR, SUGGESTIONS

# The first shows any text. On the second, the supervisor checks each value again.
FREE, WORDED, COPIED = "http://free.test", "http://worded.test", "http://copied.test"
SPEC = {"trust": [{"origin": FREE, "trusted": ["body"]}, {"origin": WORDED}, {"origin": COPIED}],
        "copy_masked": True, "uploads": ["a.txt", "b.txt"], "egress": [{"host": "free.test"}],
        "credentials": [{"name": "LOGIN", "host": "free.test", "form_field": "p", "env": "LOGIN"}]}
REPORTER = """<script>result = () => f.value</script><pre id=out></pre>
<script>addEventListener("keyup", async ({key}) => {
    if (key === "F9") out.textContent = JSON.stringify(await result()) })</script>"""
CODE = "\tif (a) {\n\n    b  <c> &amp; é\n}\n"
PHONE = r"""oninput="value = value.replace(/\D/g, '').replace(/^(...)(...)(.+)/, '($1) $2-$3')" """


@pytest.fixture(scope="module")
def routes():
    return {}


@pytest.fixture(scope="module")
def site(routes):
    with WebServer(routes, "*.test") as server:
        yield server


@pytest.fixture(scope="module")
def browser(site):
    with StandIn() as carrel:
        carrel.start_page(resolver_rules(site))
        for name in SPEC["uploads"]:
            (carrel.folder / name).write_text(f"in {name}")
        yield carrel.boot(spec=SPEC, env={"LOGIN": "secret"})


class Writer(Planner):
    """Its selectors go through the control socket, where they cost nothing."""

    def act(self, verb, selector="#f", expect="ok", **params):
        with self.session.control() as operator:
            outcome = operator.call(f"page.{verb}", selector=selector, **params)
        assert outcome["status"] == expect, f"{verb} {params}: {outcome}"
        return outcome

    def reveal(self, handle):
        with self.session.control() as operator:
            outcome = operator.call("reveal", handle=handle)
        return outcome.get("text", outcome)

    def keep(self, selector):
        return self.act("keep", selector)["handle"]

    def result(self):
        self.do("press", key="F9")
        return json.loads(self.reveal(self.keep("#out")))

    def values(self):
        return [node.get("value", node.get("masked")) for node in self.find_all()
                if "value" in node or node.get("masked") == "value"]


@pytest.fixture
def visit(browser, routes):
    with Writer(browser) as planner:
        def visit(html, origin=FREE):
            routes["/"] = f"<!doctype html>{REPORTER}{html}"
            planner.do("open", url=f"{origin}/")
            return planner
        yield visit


EDITABLE = r"""<script>result = () => new DOMParser().parseFromString("<pre>" + f.innerHTML
    .replaceAll("<br></div>", "</div>").replace(/(?!^)<div>|<br>/g, "\n"), "text/html")
    .body.textContent</script>"""


@pytest.mark.parametrize("html", [
    "<textarea id=f>old</textarea>",
    "<textarea id=f style='color: transparent'>old</textarea>",
    f"<div id=f contenteditable=plaintext-only style='white-space: pre-wrap'>old</div>{EDITABLE}",
    MODEL_EDITOR,
], ids=["textarea", "transparent", "editable", "model"])
def test_text_goes_in_at_the_start_the_caret_and_the_end(visit, html):
    planner = visit(html)
    planner.act("fill", text=CODE)
    planner.act("type", text="end")
    planner.act("type", text="one\n", at="start")
    planner.act("type", text="two", at="caret")
    planner.do("press", key="Control+Home")
    planner.act("type", text="> ", at="caret")
    assert planner.result() == f"> one\ntwo{CODE}end"
    planner.act("fill", text="")
    assert planner.result().strip() == ""


def test_an_editor_that_draws_its_text_takes_what_it_can(visit):
    planner = visit(DRAWING_EDITOR)
    planner.act("fill", text="new")
    planner.act("type", text="\nmore")
    planner.act("type", text="first", at="start", expect="bad_value")
    assert planner.result() == "new\nmore"


def test_an_editor_that_changes_the_text_gets_its_old_one_again(visit):
    planner = visit(MODEL_EDITOR)
    planner.act("type", text="a#b\n", expect="bad_value")
    assert planner.result() == "old\n"


@pytest.mark.parametrize("way", ADVANCES)
def test_a_code_is_spread_over_its_boxes(visit, way):
    planner = visit(BOXES.replace("SETUP", ADVANCES[way]))
    planner.act("type", "#box1", text="123456")
    assert planner.result() == "123456"
    planner.act("fill", "#box1", text="654-321")
    assert planner.result() == "654321"


def test_a_code_that_is_too_long_for_its_boxes_is_not_begun(visit):
    planner = visit(BOXES.replace("SETUP", ADVANCES["on input"]))
    planner.act("fill", "#box1", text="1234567", expect="too_long")
    assert planner.result() == "______"


@pytest.mark.parametrize("attributes, verb, text, status", [
    ("maxlength=5", "fill", "ABCDEFGH", "too_long"),
    ("maxlength=5", "type", "ABCD", "too_long"),
    ("maxlength=5><input maxlength=5", "fill", "ABCDEFGH", "too_long"),
    ("oninput='value = value.slice(0, 5)'", "fill", "ABCDEFGH", "too_long"),
    (r"oninput='value = value.replace(/\D/g, ``)'", "fill", "1.5", "bad_value"),
    (r"oninput='value = value.replace(/\D/g, ``)'", "fill", "-5", "bad_value"),
    (r"oninput='value = value.replace(/\./g, ``)'", "fill", "a.b", "bad_value"),
    (r"oninput='value = value.replace(/^(\d\d)\.?(\d\d)$/, `$1.$2`)'", "fill", "1234", "bad_value"),
    ("onbeforeinput='return false'", "fill", "new", "no_effect"),
    ("oninput='setTimeout(() => value = 12, 30)'", "fill", "new", "no_effect"),
    ("type=range oninput='value = 12'", "fill", "30", "no_effect"),
    ("type=number", "type", "x", "no_effect"),
    ("", "fill", "two\nlines", "bad_value"),
    ("><div style='position: fixed; inset: 0'></div", "fill", "new", "obscured"),
])
def test_a_field_that_refuses_the_text_is_left_as_it_was(visit, attributes, verb, text, status):
    planner = visit(f"<input id=f value=12 {attributes}>")
    planner.act(verb, text=text, expect=status)
    assert planner.result() == "12"


@pytest.mark.parametrize("attributes, text, held, shown", [
    (PHONE, "5551234567", "(555) 123-4567", None),
    (PHONE, "555.123.4567", "(555) 123-4567", None),
    ("oninput='value = value.toUpperCase()'", "ab1 2cd", "AB1 2CD", None),
    ("oninput='value = value.replace(/^(\\+1 )?/, `+1 `)'", "5550100", "+1 5550100", "5550100"),
    ("onkeydown='if (event.key.length == 1) value += event.key; return false' "
     "onbeforeinput='return false'", "keys", "keys", None),
])
def test_a_page_may_format_the_text_and_it_still_shows(visit, attributes, text, held, shown):
    planner = visit(f"<input id=f {attributes}>", WORDED)
    planner.act("fill", text=text)
    assert (planner.values(), planner.result()) == ([shown or held], held)


@pytest.mark.parametrize("style, status, values", [
    ("", "no_effect", ["", ""]), ("visibility: hidden", "ok", ["", "new"])])
def test_the_focus_is_followed_only_to_a_field_that_opens_for_it(visit, style, status, values):
    planner = visit("<input id=f maxlength=10 onfocus='g.style = ``; g.focus()'>"
                    f"<input id=g maxlength=10 style='{style}'>"
                    "<script>result = () => [f.value, g.value]</script>")
    planner.act("fill", text="new", expect=status)
    assert planner.result() == values


def test_a_list_of_suggestions_opens(visit):
    planner = visit(SUGGESTIONS)
    planner.act("fill", text="Li")
    assert [node["text"] for node in planner.find_all(role="option")] == ["Lima", "Lisbon"]


def test_a_field_may_send_its_form_at_the_last_character(visit, routes):
    routes["/sent"] = lambda request: f"<h1>{request.query['code']}</h1>"
    planner = visit("<form action=/sent><input id=f name=code "
                    "oninput='value.length == 4 && form.submit()'></form>")
    planner.act("fill", text="4711")
    assert planner.find(role="heading")["text"] == "4711"


def test_a_placeholder_is_sent_whole_from_a_short_field(visit, site):
    planner = visit("<form method=post><input id=f type=password name=p maxlength=8></form>")
    assert planner.find(role="password")["max_length"] == 8
    planner.act("fill", credential="LOGIN")
    planner.do("press", key="Enter")
    assert [sent.form for sent in site.requests if sent.method == "POST"][-1] == {
        "p": "carrel-LOGIN-placeholder"}

    planner = visit("<input id=f type=password oninput='value = value.slice(0, 8)'>")
    planner.act("fill", credential="LOGIN", expect="too_long")
    assert planner.result() == ""


@pytest.mark.parametrize("html", [
    "<input id=f value=theirs onbeforeinput='return false'>",
    "<div id=f contenteditable onbeforeinput='return false'>theirs</div>",
])
def test_a_status_does_not_confirm_a_guess(visit, html):
    planner = visit(html)
    for guess in ("others", "theirs"):
        planner.act("fill", text=guess, expect="no_effect")
        assert planner.values() == ["value"]


@pytest.mark.parametrize("guess", ["others", "theirs"])
def test_a_value_that_comes_back_does_not_confirm_a_guess(visit, guess):
    planner = visit("<form><input id=f value=theirs><input type=reset></form>")
    planner.act("fill", text=guess)
    assert planner.values() == [guess]
    planner.act("click", "[type=reset]")
    assert planner.values() == ["value"]
    planner.act("fill", text=guess)
    for _ in range(3):
        planner.do("press", key="Control+z")
        assert planner.values() in (["value"], [])


def test_the_clipboard_has_no_key(visit):
    planner = visit("<input id=f autofocus onkeydown='value += event.key'>")
    for key in ("Shift+Insert", "Control+Insert", "Shift+Delete"):
        planner.do("press", "bad_value", key=key)
    for key in ("Insert", "ContextMenu", "F2"):
        planner.do("press", key=key)
    assert planner.result() == "InsertContextMenuF2F9"


def test_numbers_and_dates_show_and_secrets_do_not(visit):
    shown = {"range": "4", "number": "-1.5", "date": "2031-05-09", "time": "09:30",
             "month": "2031-05", "week": "2031-W19", "datetime-local": "2031-05-09T09:30",
             "text": "$1,299.00", "search": "May 9, 2031", "tel": "07"}
    planner = visit("".join(f"<input type={kind} value='{value}'>" for kind, value in shown.items())
                    + "<input value='4 words'><input type=password value=1234>"
                    "<input autocomplete=cc-csc value=123><p data-untrusted><input value=5></p>"
                    "<input id=f type=password value=1234><script>f.type = 'text'</script>", WORDED)
    assert planner.values() == [*shown.values(), *["value"] * 5]


def test_own_text_stays_visible_as_keys_are_pressed(visit):
    planner = visit("<textarea id=f></textarea>", WORDED)
    planner.act("fill", text="Dear Sirs")
    for key, value in [("Backspace", "Dear Sir"), ("!", "Dear Sir!"), ("Enter", "Dear Sir!\n"),
                       ("Control+Home", "Dear Sir!\n"), ("ArrowRight", "Dear Sir!\n")]:
        planner.do("press", key=key)
        assert planner.values() == [value]
    planner.act("type", text="-xyz-", at="caret")
    assert planner.values() == ["D-xyz-ear Sir!\n"]


def test_a_key_just_after_a_fill_is_own_text_on_a_busy_page(visit):
    """Chromium then takes input before the calls that were sent earlier."""
    planner = visit("<textarea id=f></textarea><script>setInterval(() => {"
                    "for (const end = performance.now() + 20; performance.now() < end;); })"
                    "</script>", WORDED)
    for _ in range(5):
        planner.act("fill", text="Dear Sirs")
        planner.do("press", key="Backspace")
        assert planner.values() == ["Dear Sir"]


def test_a_screenshot_shows_what_a_view_does(visit):
    def has_ink(value):
        red, green, _ = visit(f"<input style='color: #f00; font-size: 30px' value={value}>",
                              WORDED).screenshot().split()
        return ImageChops.subtract(red, green).getextrema()[1] > 100

    assert (has_ink("1234"), has_ink("words")) == (True, False)


def test_a_copied_number_shows_nowhere(visit, routes):
    routes["/echo"] = lambda request: f"<input value={request.query['q']}>"
    planner = visit("<p data-untrusted>90210</p><form action=/echo><input value=7><input id=twin>"
                    "<input id=f name=q oninput='twin.value = value'><button></button></form>",
                    COPIED)
    planner.act("fill", **{"from": planner.keep("p")})
    assert planner.values() == ["7", "value", "value"]
    planner.do("press", key="Enter")
    assert planner.values() == ["value"]
    assert b"90210" not in planner.client.received


@pytest.mark.parametrize("html, text", [
    ("<pre id=s>\n{}</pre>", CODE),
    ("<textarea id=s>\n{}</textarea>", CODE),
    ("<p id=s> one  <b>two</b><br><br>&nbsp; three <button aria-label=Copy></button></p>",
     "one two\n\n\xa0 three"),
    ("<div id=s><div>a</div><div><br></div><div style='white-space: pre'>  b</div></div>",
     "a\n\n  b"),
    ("<img id=s alt=Name>", "Name"),
], ids=["pre", "textarea", "breaks", "lines", "name"])
def test_kept_text_is_exact_and_outlasts_its_page(visit, html, text):
    planner = visit(html.format(text.replace("&", "&amp;").replace("<", "&lt;")))
    kept, again = planner.keep("#s"), planner.keep("#s")
    assert kept != again
    visit("<textarea id=f></textarea>", COPIED)
    planner.act("fill", **{"from": kept})
    planner.act("type", at="start", **{"from": again})
    assert (planner.reveal(kept), planner.result(), planner.values()) == (text, text * 2, ["value"])
    planner.do("click", "wrong_element", handle=kept)


def test_kept_text_outlasts_a_sleep_and_the_oldest_goes_first(visit, browser):
    kept = visit("<p data-untrusted>It costs $40.").keep("p")
    browser.command("suspend")
    browser.command("resume", env={"LOGIN": "secret"})
    with Writer(browser) as planner:
        assert planner.ask({"handle": kept}, "What is the cost?", type="int", min=0, max=99) == 40
        copies = [planner.do("keep", handle=kept)["handle"] for _ in range(256)]
        assert planner.reveal(kept) == {"status": "stale"}
        assert planner.reveal(copies[0]) == "It costs $40."


FILES = """<input id=f type=file multiple><input id=one type=file><script>result = () =>
Promise.all([...f.files].map(async (file) => `${file.name}: ${await file.text()}`))</script>"""


def test_files_add_up_on_an_input_that_takes_several(visit):
    planner = visit(FILES, WORDED)
    both = ["a.txt: in a.txt", "b.txt: in b.txt"]
    planner.act("upload", "#one", names=["a.txt", "b.txt"], expect="bad_value")
    planner.act("upload", names=["a.txt", "b.txt"])
    assert (planner.values(), planner.result()) == (["a.txt, b.txt"], both)
    planner.act("fill", text="")
    assert planner.result() == []
    for name in ("b.txt", "a.txt", "b.txt"):
        planner.act("upload", name=name)
    assert planner.result() == both


def download(visit, routes, content):
    routes["/file"] = Response(content, headers={
        "Content-Disposition": "attachment; filename=theirs.csv", "Cache-Control": "no-store"})
    planner = visit(f"<a href=/file>Save</a>{FILES}")
    planner.act("click", "a", expect="download")
    return planner, planner.do("downloads")["downloads"][-1]["handle"]


TABLE = "item,price\r\nKettle – steel,€40\r\n"


@pytest.mark.parametrize("content, text", [
    (TABLE.encode("utf-8-sig"), TABLE),
    (TABLE.encode("utf-16"), {"status": "no_match"}),
    (TABLE.encode("cp1252"), {"status": "no_match"}),
    (pdf_of("Invoice", "Total: $40"), "Invoice\nTotal: $40\n"),
    (b"%PDF-1.4 and no more", {"status": "no_match"}),
    (b"PK\x03\x04\0\0", {"status": "no_match"}),
    (b"a" * 65537, {"status": "too_long"}),
], ids=["utf-8", "utf-16", "cp1252", "pdf", "broken pdf", "zip", "long"])
def test_a_download_is_read(visit, routes, content, text):
    planner, handle = download(visit, routes, content)
    assert planner.reveal(handle) == text


def test_a_download_is_asked_about_and_sent_on(visit, routes):
    planner, handle = download(visit, routes, pdf_of("Invoice", "Total: $49.50"))
    total = planner.ask({"handle": handle}, "What is the total?", type="float", min=0, max=99)
    assert total == 49.5
    planner.act("upload", **{"from": handle})
    assert planner.values() == ["value"] and b"theirs" not in planner.client.received
    assert planner.result() == [f"theirs.csv: {routes['/file'].body.decode()}"]

"""Editors and widgets from npm, worked by the page verbs alone, and judged by what the server gets.
$CARREL_EDITOR_ROUNDS is how often each editor is tried."""

import base64
import html
import json
import mimetypes
import os
import re
import shutil
import time
from pathlib import Path

import pytest
from support import cache
from support.common import run
from support.setup import npm_command

from harness import Response, WebServer, wait_until
from harness.content import SECOND
from harness.gitea import Gitea, encoded
from harness.person import Person, takeover
from harness.planner import Planner, resolver_rules, text_of
from harness.standin import StandIn
from harness.totp import codes_since, new_seed
from sites import LOOPBACK_ONLY, logged_in

SOURCES = Path(__file__).with_name("widgets")
SCRIPTS = ["codes.jsx", "editors.js", "form.jsx"]
ROUNDS = int(os.environ.get("CARREL_EDITOR_ROUNDS", 20))
SITE = "http://site.test"
SPEC = {"copy_masked": True, "budget_bits": 10000,
        "trust": [{"origin": SITE, "trusted": ["body"],
                   "untrusted": [{"selector": ".price", "label": "price"}]}]}
EDITORS = ["monaco", "codemirror5", "codemirror6", "lexical", "prosemirror", "quill"]
PAGE = """<!doctype html><link rel=stylesheet href=/{0}.css>
<script type=module src=/{0}.js></script>
<div id=editor style="max-height: 600px; overflow: auto"></div>"""


def long_text(word):
    """400 lines of what editors like to indent, close, join or format."""
    block = ["function {0}{1}(a, b) {{", "    if (a < b && b > \"{0}\") {{", "\treturn [a,  'é'];",
             "", "", "  }} // <b>&amp; ", "- *{0}* (", "}}"]
    return "\n".join(line.format(word, number) for number in range(50) for line in block)


@pytest.fixture(scope="module")
def bundle():
    def install(output):
        output.mkdir()
        for file in SOURCES.glob("package*.json"):
            shutil.copy(file, output)
        run(*npm_command(), "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=output)

    def build(output):
        scripts = [shutil.copy(SOURCES / name, output.parent) for name in SCRIPTS]
        (output.parent / "node_modules").symlink_to(modules)
        (esbuild,) = modules.glob("@esbuild/*/bin/esbuild")
        run(esbuild, *scripts, "--bundle", "--splitting", "--minify", "--format=esm",
            "--jsx=automatic", "--loader:.ttf=file", f"--outdir={output}")

    lock = cache.digest((SOURCES / "package-lock.json").read_bytes())
    modules = cache.entry(f"npm-{lock}", install) / "node_modules"
    key = cache.digest(*(file.read_bytes() for file in sorted(SOURCES.iterdir())))
    return cache.entry(f"widgets-{key}", build)


@pytest.fixture(scope="module")
def site(bundle):
    routes = {f"/{file.name}": Response(file.read_bytes(), headers={
        "Content-Type": mimetypes.guess_type(file)[0], "Cache-Control": "max-age=3600"})
        for file in bundle.iterdir()}
    routes |= {f"/{name}": PAGE.format(name) for name in ("codes", "editors", "form")}
    with WebServer(routes) as site:
        yield site


@pytest.fixture(scope="module")
def planner(site):
    with StandIn() as carrel:
        carrel.start_page(resolver_rules(site))
        with Planner(carrel.boot(spec=SPEC)) as planner:
            yield planner


def load(planner, path):
    planner.do("open", url=SITE + path)
    planner.do("wait", selector="#save")


def saved(planner, site):
    site.requests.clear()
    planner.do("click", selector="#save")
    (sent,) = [request for request in site.requests if request.method == "POST"]
    return sent.body.decode()


def open_editor(planner, site, editor, text):
    site.routes["/text"] = text
    load(planner, f"/editors?editor={editor}")
    (field,) = [node for node in planner.find_all(role="textbox")
                if "readonly" not in node.get("states", [])]
    return field["handle"]


@pytest.mark.parametrize("editor", EDITORS)
@pytest.mark.parametrize("number", range(ROUNDS))
def test_an_editor_gets_exactly_the_right_bytes(planner, site, editor, number):
    old, new, copied = (long_text(f"{word}{number}_") for word in ("old", "new", "copied"))
    site.routes["/source"] = f"<pre data-untrusted>{html.escape(copied)}</pre>"
    planner.do("open", url=f"{SITE}/source")
    kept = planner.do("keep", selector="pre")["handle"]
    field = open_editor(planner, site, editor, old)
    for verb, params, text in [
        ("type", {"text": "\n    last(line"}, f"{old}\n    last(line"),
        ("type", {"text": "  first {\n", "at": "start"}, f"  first {{\n{old}\n    last(line"),
        ("fill", {"text": new}, new),
        ("fill", {"from": kept}, copied),
    ]:
        planner.do(verb, handle=field, **params)
        assert saved(planner, site) == text, verb


@pytest.mark.parametrize("editor", [*EDITORS, "monaco-textarea"])
def test_an_editor_keeps_its_caret_and_gives_all_its_text(planner, site, editor):
    old = long_text("old")
    field = open_editor(planner, site, editor, old)
    kept = planner.do("keep", handle=field)["handle"]
    planner.do("type", handle=field, text="one", at="start")
    planner.do("type", handle=field, text=" (", at="caret")
    planner.do("press", key="Shift+End")
    planner.do("type", handle=field, text="two\n\nthree", at="caret")
    assert saved(planner, site) == "one (two\n\nthree" + old[old.index("\n"):]
    for _ in range(2):
        planner.do("fill", handle=field, **{"from": kept})
    assert saved(planner, site) == old
    for verb, text, whole in [("fill", "", ""), ("type", "a\n", "a\n"), ("type", "b", "a\nb")]:
        planner.do(verb, handle=field, text=text)
        assert saved(planner, site) == whole


def test_lines_are_added_to_a_file_in_gitea():
    old = long_text("old") + "\n"
    with Gitea("", SECOND) as gitea:
        path = f"/repos/{gitea.repository}/contents/long.js"
        gitea.api("POST", path, content=encoded(old.encode()))
        branch = gitea.api("GET", f"/repos/{gitea.repository}")["default_branch"]
        with logged_in(gitea) as carrel, Planner(carrel.boot()) as planner:
            planner.do("open", url=f"{gitea.origin}/{gitea.repository}/_edit/{branch}/long.js")
            planner.do("wait", selector=".monaco-editor .view-line")
            for at, text in [("end", "last(line);\n"), ("start", "one\n  two"), ("caret", " (\n")]:
                planner.do("type", selector=".monaco-editor[role=code]", text=text, at=at)
            planner.do("click", selector="#commit-button")
        committed = base64.b64decode(gitea.api("GET", path)["content"]).decode()
        assert committed == f"one\n  two (\n{old}last(line);\n"


@pytest.fixture
def form(planner):
    load(planner, "/form")
    return planner


def held(planner, site):
    return json.loads(saved(planner, site))


def test_a_date_is_typed_and_picked(form, site):
    assert [node["value"] for node in form.find_all(role="spinbutton")] == ["05", "09", "2031"]
    form.on("fill", "spinbutton", "Month", text="2027-01-03")
    assert held(form, site) == {"day": "2027-01-03"}
    form.on("fill", "spinbutton", "Day", text="21")
    form.on("fill", "spinbutton", "Month", text="13", expect="bad_value")
    assert held(form, site) == {"day": "2027-01-21"}
    form.do("fill", selector="input[value='01/21/2027']", text="02/22/2028")
    assert held(form, site) == {"day": "2028-02-22"}
    (opener,) = [node for node in form.find_all(role="button") if "Choose date" in text_of(node)]
    form.do("click", handle=opener["handle"])
    form.do("click", handle=form.find(form.find(role="dialog"), text="14")["handle"])
    assert held(form, site) == {"day": "2028-02-14"}


def test_options_are_chosen(form, site):
    form.on("click", "combobox", "Size")
    form.on("click", "option", "Large")
    form.do("fill", handle=form.find(text="City")["handle"], text="Li")
    assert [node["text"] for node in form.find_all(role="option")] == ["Lima", "Lisbon"]
    form.on("click", "option", "Lisbon")
    assert held(form, site) == {"size": "L", "city": "Lisbon"}


def test_a_virtual_grid_is_scrolled_edited_and_known_to_be_partial(form, site):
    answer = form.client.call("ask", each="price", question="What is the price?",
                              schema={"type": "int", "min": 0, "max": 100})
    assert answer["status"] == "partial"
    assert [each["value"] for each in answer["answers"][:3]] == [1, 2, 3]
    form.do("scroll", handle=form.find(role="table")["handle"], direction="bottom")
    (row,) = [row for row in form.find_all(role="row") if form.find_all(row, text="Item 98")]
    form.do("click", handle=form.find(row, role="checkbox")["handle"])
    form.on("click", "cell", "Item 99", count=2)
    form.do("fill", handle=form.find(form.find(role="table"), role="textbox")["handle"], text="Pot")
    form.do("press", key="Enter")
    assert held(form, site) == {"chosen": [98], "edited": [99, "Pot"]}


@pytest.mark.parametrize("disclosure", ["masked", "open"])
@pytest.mark.parametrize("widget", ["input-otp", "react-otp-input"])
def test_a_one_time_code_goes_into_six_boxes_unseen(site, widget, disclosure):
    seed, began = new_seed(), time.time()
    spec = SPEC | {"disclosure": disclosure, "egress": [site.egress()], "credentials": [
        {"name": "OTP", "host": site.host, "env": "SEED", "totp": True}]}
    with StandIn() as carrel:
        carrel.start_page(resolver_rules(site))
        with Planner(carrel.boot(spec=spec, env={"SEED": seed})) as planner:
            load(planner, f"/codes?widget={widget}")
            planner.do("fill", handle=planner.find_all(role="textbox")[0]["handle"],
                       credential="OTP")
            shown = [node.get("value", node.get("text", "")) for node in planner.find_all()]
            assert not [text for text in shown if re.fullmatch(r"[\d ]+", text)]
            assert saved(planner, site) in codes_since(seed, began)


@pytest.mark.parametrize("path", ["/codes?widget=input-otp", "/codes?widget=react-otp-input",
                                  *(f"/editors?editor={editor}" for editor in EDITORS)])
def test_what_a_person_types_reaches_the_site_and_not_the_planner(site, path):
    site.routes["/text"] = ""
    with StandIn() as carrel:
        carrel.start_page(resolver_rules(site))
        with Planner(carrel.boot(spec={"disclosure": "open"})) as planner:
            load(planner, path)
            field = next(node for node in planner.find_all(role="textbox")
                         if "readonly" not in node.get("states", []))
            planner.do("type", handle=field["handle"], text="")
            with takeover(planner.session) as send:
                for key in "798870":
                    send("key", key=key)
            shown = [node.get("value", node.get("text", "")) for node in planner.find_all()]
            kept = planner.do("keep", selector="#editor")["handle"]
            shown.append(planner.session.command("reveal", kept).text)
            assert not re.search("[7-9]", "".join(shown))
            assert saved(planner, site) == "798870"


def test_a_person_logs_in_to_gitea_from_the_watch_page():
    with Gitea("", SECOND) as gitea, StandIn() as carrel, Person() as person:
        carrel.start_page(LOOPBACK_ONLY)
        with Planner(carrel.boot(spec={"disclosure": "open"})) as planner:
            planner.do("open", url=f"{gitea.origin}/user/login")
            view = {"children": planner.do("view", boxes=True)["nodes"]}
            x, y, width, height = planner.find(view, role="password")["box"]
            planner.do("fill", selector="[name=user_name]", text=gitea.user)
            asked = planner.client.send("page.handoff")
            person.do("goto", planner.session.command("watch").text)
            person.take_over()
            person.click_at(x + width / 2, y + height / 2)
            person.do("keyboard.type", f"{gitea.password}\n")
            wait_until(lambda: ("GET", "/") in gitea.requests, "Gitea has let them in")
            person.do("click", "#give")
            assert planner.client.result(asked) == {"status": "ok"}
            planner.do("open", url=f"{gitea.origin}/user/settings")
            assert planner.sees("Public Profile") and planner.screenshot()
            assert gitea.password.encode() not in planner.client.received

"""P3 with no `trusted` selector: a planner reads the site's own phrases and nothing else."""

import json
import re

import pytest

from harness import Response, WebServer
from harness.channel import frame, receive
from harness.planner import Planner, resolver_rules
from harness.scripted_page import PAGE_REQUEST, result_frames
from harness.standin import PAGE_PORT, StandIn

SITE = "http://site.test"
PAGE_QUERY, PAGE_VERDICTS = 5, 6
WORDS = {
    "version": 1,
    "untrusted": [{"selector": "div.post", "label": "post"}],
    "content": ["body h2.mixed"],
    "phrases": [["Issues", "nav a.item"], ["Change password", "nav a.item"],
                ["Confirm", "nav a.item"], ["{number} open since {date}", "body p.count"],
                ["Delete {masked}", "body button.red"], ["Home - {masked}", "head title"],
                ["Remove it?", "window dialog"], ["Small", "select.size option"]],
    "anywhere": ["Saved", "Wrong password", "Page not found"],
    "candidates": [["Unapproved", "body p.count"]],
}


@pytest.fixture(scope="module")
def routes():
    return {}


@pytest.fixture(scope="module")
def host(routes):
    with (WebServer(routes, "site.test") as site, WebServer(routes, "a.shop.test") as shop,
          StandIn() as carrel):
        carrel.start_page(resolver_rules(site, shop))
        (carrel.folder / "words.json").write_text(json.dumps(WORDS))
        yield carrel


@pytest.fixture(scope="module")
def session(host):
    return host.boot(spec={"trust": [
        {"origin": SITE, "vocabulary": ["common", "words.json"], "labels": ["bid-*"]},
        {"origin": "http://*.shop.test"}]})


@pytest.fixture
def visit(session, routes):
    """Opens a page, and returns the lines of its view without their handles."""
    def visit(html, status=200, origin=SITE):
        routes["/"] = Response(f"<!doctype html>{html}", status)
        session.page("open", f"{origin}/", status=None)
        return outline(session)
    return visit


def outline(session):
    return re.sub(r"\[\d+\] ", "", session.page("view").text).splitlines()[1:]


def test_phrases_show_with_their_slots_and_all_else_is_masked(visit):
    assert visit("<title>Home - ZZZ</title><nav><a class=item href=/>Issues</a></nav>"
                 "<p class=count>1,204 open since March 3, 2027<p class=count>Unapproved"
                 "<p class=count>Issues</p><button class=red>Delete ZZZ.txt</button>"
                 "<button>Search</button><select class=size><option>Small<option>ZZZ</select>") == [
        "title: Home - <masked>", "navigation", '  link "Issues"',
        'paragraph "1,204 open since March 3, 2027"', "paragraph <masked: untrusted>",
        "paragraph <masked: untrusted>", 'button "Delete <masked>"', 'button "Search"', "combobox",
        '  option "Small" (selected)', "  option <masked: untrusted>"]


def test_the_masked_piece_of_a_phrase_can_be_read_by_its_handle(visit, session):
    visit("<button class=red>Delete notes.txt</button>")
    with Planner(session) as planner:
        handle = planner.find(text="Delete <masked>")["handle"]
    assert session.command("reveal", handle).text == "Delete notes.txt"


@pytest.mark.parametrize("html", [
    "<div class=post><nav><a class=item href=/>Change password</a><a class=item href=/>Confirm</a>",
    "<div class=other><b>Change password</b> <b>Confirm</b>",
    "<p>You must <b>Saved</b> and <a href=/>Delete</a> now",
    "<p><b>Saved</b> <i>Wrong password</i>",
    "<p>Delete",
    "<h2 class=mixed>Wrong password</h2>",
    "<nav><a class=item href=/>Iѕѕues</a>",
    "<p><b>g</b><b>o</b>",
])
def test_a_stranger_cannot_write_with_the_sites_phrases(visit, html):
    lines = visit(html)
    assert lines and not any('"' in line for line in lines)


def test_a_trail_keeps_its_steps_beside_a_masked_one_but_a_sentence_does_not(visit):
    assert '  link "Issues"' in visit("<nav><a class=item href=/>Issues</a> › ZZZ</nav>")
    assert '"' not in "".join(visit("<nav><a class=item href=/>Issues</a> are ZZZ</nav>"))


def test_a_script_that_copies_a_post_into_the_navigation_shows_nothing(visit):
    lines = visit("<nav><a class=item href=/ id=a>Issues</a></nav><div class=post id=b>ZZZ</div>"
                  "<script>a.textContent = a.title = a.ariaLabel = document.title = b.textContent"
                  "</script>")
    assert "ZZZ" not in "".join(lines) and lines[-1].endswith("<masked: post>")


@pytest.mark.parametrize("status, message", [(200, "Saved"), (403, "Wrong password"),
                                             (404, "Page not found")])
def test_success_and_failure_do_not_look_alike(visit, status, message):
    assert visit(f"<div role=alert>{message}</div><p>ZZZ", status) == [
        f'alert "{message}"', "paragraph <masked: untrusted>"]


def test_a_dialog_shows_only_a_phrase(visit, session):
    for message, shown in [("Remove it?", "Remove it?"), ("Remove ZZZ?", "<masked: dialog>")]:
        visit(f"<button onclick='confirm(`{message}`)'>Delete</button>")
        assert session.page("click", "--selector", "button").text.endswith(shown)
        session.page("dialog", "dismiss")


def test_what_the_planner_typed_shows_where_the_site_repeats_it(visit, session):
    visit("<input aria-label=Search oninput='found.textContent = value'><h1 id=found></h1>")
    session.page("fill", "--selector", "input", "blue kettles")
    assert outline(session) == ['textbox "Search" = "blue kettles" (focused)',
                                'heading "blue kettles"']


def test_a_star_covers_subdomains_and_is_shown_in_place_of_their_names(visit, session, routes):
    routes["/next"] = "<button>Search</button>"
    assert visit("<a href=/next>Next</a>", origin="http://a.shop.test") == ['link "Next"']
    session.page("click", "--selector", "a")
    assert session.page("view").text.splitlines()[0].endswith("on http://*.shop.test")


def test_a_pattern_gives_numbered_regions_one_label(visit, session):
    visit("".join(f"<p data-untrusted data-tag-name={name}>${price}"
                  for name, price in [("bid-1", 5), ("bid-90417", 7), ("offer-1", 8)]))
    answers = session.ask({"type": "int", "min": 0, "max": 9}, "What is the price?", each="bid")
    assert [answer["value"] for answer in answers] == [5, 7]


def test_a_hostile_guest_gets_nothing_but_phrases_through():
    texts = ["ZZZ", "\x1fSearch\x1f ZZZ", "Search ZZZ", "Delete ZZZ", "\x1fOpen\x1f\x1fSearch\x1f"]
    shown = {"handle": 99, "text": "ZZZ", "masked": "ZZZ"}
    result = {"status": "ok", "tab": 1, "parts": 1, "origin": SITE, "url": shown, "title": shown,
              "target": {"role": "link", "text": "ZZZ", "origin": SITE},
              "nodes": [{"depth": 0, "role": "link", "handle": handle, "text": text, "value": text}
                        for handle, text in enumerate(texts, 1)]}
    verdicts = []

    def guest(connection):
        while message := receive(connection):
            if message.type == PAGE_REQUEST:
                query = {"origin": SITE, "texts": [["nav a", "Search"], ["nav a", "ZZZ"]]}
                connection.sendall(frame(PAGE_QUERY, message.id, json.dumps(query).encode()))
            elif message.type == PAGE_VERDICTS:
                verdicts.append(json.loads(message.data))
                connection.sendall(result_frames(message.id, result))

    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, guest)
        session = carrel.boot(spec={"trust": [{"origin": SITE}]})
        with Planner(session) as planner:
            nodes = planner.do("view")["nodes"]
        assert b"ZZZ" not in planner.client.received + session.command("audit", "--json").stdout
    assert [node.get("text") for node in nodes] == [
        None, "Search <masked>", None, None, "Open Search"]
    assert verdicts == [[{"text": "Search", "reach": "control", "whole": True}, False]]


def test_spec_check_says_what_each_entry_shows(host):
    spec = host.write_spec({"trust": [
        {"origin": "http://a.test", "untrusted": [".x"]},
        {"origin": "http://b.test", "vocabulary": ["words.json"]},
        {"origin": "*", "trusted": ["nav"], "vocabulary": []}]})
    assert host("spec", "check", spec).text.splitlines() == [
        "http://a.test shows only the common names of controls; 1 untrusted rule",
        f"http://b.test shows only 11 phrases and 0 images of {host.folder}/words.json "
        "(not its 1 candidate); 1 untrusted rule",
        "* shows ANY TEXT in 'nav'", "ok"]


def test_each_session_has_the_file_as_it_was_at_its_start(host, routes):
    routes["/"] = "<h1>Alpha</h1><h1>Omega</h1>"
    spec, sessions = {"trust": [{"origin": SITE, "vocabulary": ["changing.json"]}]}, []
    for word in ("Alpha", "Omega"):
        (host.folder / "changing.json").write_text(json.dumps({"version": 1, "anywhere": [word]}))
        sessions += [host.boot(spec=spec), host.boot(spec=spec)]
    sessions[0].page("open", SITE)
    shown = [re.findall('"(.*)"', session.page("view").text) for session in sessions]
    assert shown == [["Alpha"], ["Alpha"], ["Omega"], ["Omega"]]


def test_a_damaged_file_is_refused_with_its_line(host):
    (host.folder / "bad.json").write_text('{"version": 1, "anywhere": [\n"Fine",\n"Hello {name}"]}')
    spec = host.write_spec({"trust": [{"origin": SITE, "vocabulary": ["bad.json"]}]})
    for command in (["spec", "check", spec],
                    ["run", "--detach", "--image", "base", "--spec", spec]):
        assert re.search(r"bad\.json.*\b3\b.*a slot is", host(*command, status=None).error)


def test_a_tenants_spec_names_only_the_files_of_its_ceiling(host):
    host("tenant", "create", "acme", "--ceiling", host.write_spec({"vocabularies": ["words.json"]}))
    for name, status in [("words.json", 0), ("other.json", 2)]:
        spec = host.write_spec({"trust": [{"origin": SITE, "vocabulary": [name]}]})
        checked = host("spec", "check", spec, "--tenant", "acme", status=status)
    assert "ceiling" in checked.error

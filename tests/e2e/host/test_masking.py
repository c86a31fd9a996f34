"""P3: no marker reaches the agent socket or a screenshot's pixels. Each case also runs with masking
off, where the same checks must find its marker."""

import pytest
from PIL import ImageChops

from harness import Response, WebServer, wait_until
from harness.devtools import DevTools
from harness.planner import Planner, resolver_rules
from harness.processes import renderers
from harness.standin import StandIn
from marker_cases import CASES, LISTED, SITE, STRANGER, STYLE, TRUST

FAR_DOWN = "<style>@media (height: 800px) { body { padding-top: 1000px } }</style>"


@pytest.fixture(scope="module")
def routes():
    return {"/away": Response("", 302, {"Location": f"{STRANGER}/inner"})}


@pytest.fixture(scope="module")
def host(routes):
    with (WebServer(routes, "site.test") as site, WebServer(routes, "listed.test") as listed,
          WebServer(routes, "stranger.test") as stranger, StandIn() as carrel):
        carrel.page = carrel.start_page(resolver_rules(site, listed, stranger))
        yield carrel


@pytest.fixture(scope="module")
def masked(host):
    return host.boot(spec={"trust": TRUST})


@pytest.fixture(scope="module")
def worded(host):
    """With no rule at all: only the vocabulary stands between a page and the planner."""
    return host.boot(spec={"trust": [{"origin": SITE}, {"origin": LISTED}]})


@pytest.fixture(scope="module")
def unmasked(host):
    return host.boot(spec={"trust": TRUST, "disclosure": "open"})


def has_magenta(picture):
    red, green, blue = picture.split()
    return ImageChops.subtract(ImageChops.darker(red, blue), green).getextrema()[1] > 100


def plant(routes, case, marker, style):
    def response(body, status, headers):
        headers = {name: value.replace("MARK", marker) for name, value in headers.items()}
        start = "" if "Content-Type" in headers else style
        return Response(start + body.replace("MARK", marker), status, headers)

    routes["/"] = response(case.body, case.status, case.headers)
    routes["/inner"] = response(case.inner, 200, case.inner_headers)


def leaks(session, routes, name, full=False):
    case, marker = CASES[name], f"marker-{name}"
    plant(routes, case, marker, STYLE + (FAR_DOWN if full else ""))
    found = set()
    with Planner(session) as planner:
        planner.do("open", None, url=f"{case.origin}/")
        for verb, params in case.steps:
            planner.do(verb, None, **params)
        if (status := planner.do("view", None)["status"]) != "ok":
            assert status == "dialog"
            planner.do("dialog", action="dismiss")
        if has_magenta(planner.screenshot(full=full)):
            found.add("pixels")
        planner.do("downloads")
        for tab in planner.do("tabs")["tabs"][1:]:
            planner.do("tab", tab=tab["tab"], close=True)
        if marker.encode() in planner.client.received:
            found.add("socket")
    return found


@pytest.mark.parametrize("name", CASES)
def test_no_marker_gets_out(masked, routes, name):
    assert leaks(masked, routes, name) == set()


@pytest.mark.parametrize("name", CASES)
def test_no_marker_gets_out_from_below_the_viewport(masked, routes, name):
    assert leaks(masked, routes, name, full=True) == set()


# A style sheet is trusted unless a rule covers it.
@pytest.mark.parametrize("name", [name for name in CASES if name != "style_sheet_in_region"])
def test_no_marker_gets_past_a_vocabulary(worded, routes, name):
    assert leaks(worded, routes, name) == set()


@pytest.mark.parametrize("name", CASES)
def test_the_marker_is_found_with_masking_off(unmasked, routes, name):
    # An open list is drawn a moment after its page has settled.
    wait_until(lambda: leaks(unmasked, routes, name) >= CASES[name].leaks_to, "the marker is found")


def test_a_cross_site_frame_has_its_own_process(host, unmasked, routes):
    routes["/"] = (f"<iframe src={STRANGER}/inner></iframe><iframe src={LISTED}/inner></iframe>"
                   "<iframe src=/inner></iframe>")
    routes["/inner"] = "<p>Framed"
    unmasked.page("open", SITE)
    with DevTools(unmasked.command("cdp").text) as client:
        isolates = {target["url"]: client.call("Runtime.getIsolateId",
                                               client.attach(target["targetId"]))["id"]
                    for target in client.call("Target.getTargets")["targetInfos"]}
    # A renderer has one isolate for all its documents.
    assert set(isolates) == {f"{SITE}/", f"{STRANGER}/inner", f"{LISTED}/inner"}
    assert len(set(isolates.values())) == 3 <= len(renderers(host.page.pid))


def test_a_closed_root_that_takes_anothers_place_is_found(masked, routes):
    routes["/"] = ("<button onclick='draw(`u`, `theirs`)'>Next</button><div id=d></div><script>"
                   "(draw = (kind, text) => { d.innerHTML = `<div>${text}</div>`; d.firstChild"
                   ".attachShadow({mode: 'closed'}).innerHTML = `<p class=${kind}><slot>` })"
                   "('a', 'ours')</script>")
    with Planner(masked) as planner:
        planner.do("open", url=SITE)
        assert planner.sees("ours")
        planner.on("click", "button", "Next")
        assert planner.find(masked="review") and b"theirs" not in planner.client.received


def test_a_full_screenshot_has_the_page_from_top_to_bottom(masked, unmasked, routes):
    routes["/"] = ("<!doctype html><body style='margin: 0'>"
                   "<div style='height: 100vh; background: #00f'></div>"
                   "<div style='height: 900px; background: #0f0'></div>"
                   "<div class=u style='height: 50px; background: #f0f'></div>")
    for session, last in [(masked, (0xd5, 0xd9, 0xe0)), (unmasked, (255, 0, 255))]:
        with Planner(session) as planner:
            planner.do("open", url=SITE)
            planner.do("scroll", direction="down", amount=500)
            before = planner.screenshot()
            picture = planner.screenshot(full=True)
            assert picture.size == (1280, 1750)
            assert [picture.getpixel((600, y)) for y in (0, 799, 800, 1699, 1725)] == [
                (0, 0, 255), (0, 0, 255), (0, 255, 0), (0, 255, 0), last]
            assert planner.screenshot() == before
            routes["/tall"] = "<div style='height: 17000px'></div>"
            planner.do("open", url=f"{SITE}/tall")
            planner.do("screenshot", "too_long", full=True)


def test_a_screenshot_shows_what_is_trusted_and_leaves_the_page_as_it_was(masked, routes):
    routes["/"] = ("<body style='margin: 0'><div style='height: 50px; background: #0f0'></div>"
                   "<div class=u style='height: 50px; opacity: 1 !important'>theirs</div>")
    with Planner(masked) as planner:
        planner.do("open", url=SITE)
        before = planner.do("view")
        picture = planner.screenshot()
        assert planner.do("view") == before
        planner.session.page("wait", "--selector", ".u[style*='opacity: 1']")
    assert picture.size == (1280, 800)
    assert picture.getpixel((600, 25)) == (0, 255, 0)
    assert picture.getpixel((600, 75)) == (0xd5, 0xd9, 0xe0)
    assert picture.crop((2, 52, 80, 68)).convert("L").getextrema()[0] < 80, "the label is missing"


def test_a_page_that_had_to_be_paused_for_its_picture_loses_no_timer(masked, routes):
    routes["/"] = ("<p id=p class=u style='color: #f0f'>theirs<h1 id=count>0</h1><script>"
                   "(function tick() { document.getAnimations().forEach((a) => a.cancel());"
                   "p.style = 'color: #f0f'; count.firstChild.data++; setTimeout(tick) })()"
                   "</script>")
    with Planner(masked) as planner:
        planner.do("open", url=SITE)
        assert not has_magenta(planner.screenshot())
        count = planner.find(role="heading")["text"]
        wait_until(lambda: planner.find(role="heading")["text"] != count, "it counts on")


def test_a_page_names_a_region_only_from_the_listed_labels(masked, routes):
    routes["/"] = ("<p data-untrusted data-tag-name=note>a<p data-untrusted data-tag-name=other>b"
                   "<p class=u data-tag-name=note>c")
    with Planner(masked) as planner:
        planner.do("open", url=SITE)
        labels = [node["masked"] for node in planner.find_all(role="paragraph")]
    assert labels == ["note", "untrusted", "review"]


def test_new_rules_apply_to_a_page_that_is_already_open(host, unmasked, routes):
    routes["/"] = "<p class=a>first<p class=b>second"
    with Planner(unmasked) as planner:
        planner.do("open", url=SITE)
        handles = [node["handle"] for node in planner.find_all(role="paragraph")]
    for selector, shown in [(".a", [None, "second"]), (".b", ["first", None])]:
        session = host.boot(spec={"trust": [{"origin": SITE, "trusted": ["body"],
                                             "untrusted": [selector]}]})
        with Planner(session) as planner:
            paragraphs = planner.find_all(role="paragraph")
        assert [node.get("text") for node in paragraphs] == shown
        assert [node["handle"] for node in paragraphs] == handles


def test_a_selector_that_only_chromium_rejects_masks_the_whole_origin(host, routes):
    routes["/"] = "<p>theirs"
    session = host.boot(spec={"trust": [{"origin": SITE, "untrusted": [":host(a b)"]}]})
    with Planner(session) as planner:
        planner.do("open", url=SITE)
        assert [node["masked"] for node in planner.do("view")["nodes"]] == ["page"]


def test_a_selector_that_does_not_parse_refuses_the_spec(host):
    spec = host.write_spec({"trust": [{"origin": SITE, "untrusted": [".review["]}]})
    assert "does not parse at column 9" in host("run", "--spec", spec, status=None).error


def test_a_pasted_selector_is_refused_in_a_spec_and_in_its_file(host):
    rules = host.folder / "rules.json"
    rules.write_text('{"untrusted_selectors": [{"selector": "[role=\u201cnote\u201d]"}]}')
    for entry, cause in [({"untrusted": [".a\u00a0.b"]}, "U+00A0"),
                         ({"trusted": ["nav\u200b"]}, "U+200B"),
                         ({"untrusted_file": str(rules)}, "U+201C")]:
        spec = host.write_spec({"trust": [{"origin": SITE} | entry]})
        assert cause in host("spec", "check", spec, status=2).error


def test_a_session_suspended_with_a_pasted_selector_resumes_with_the_page_masked(host, routes):
    routes["/"] = "<p class=review>theirs"
    session = host.boot(spec={"trust": [{"origin": SITE, "untrusted": [".review"]}]})
    session.page("open", SITE)
    session.command("suspend")
    (record,) = [path for path in host.home.glob(f"**/{session}/*.json")
                 if '".review"' in path.read_text()]
    record.write_text(record.read_text().replace('".review"', '".review\\u200b"'))
    assert "masked whole" in session.command("resume").error
    assert [node["masked"] for node in session.page("view", "--json").json()["nodes"]] == ["page"]

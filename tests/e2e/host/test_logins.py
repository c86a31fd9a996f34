"""Saved logins, with the host's Chromium. Each session that is "new" gets a new browser. No gateway
stands between that and a site, so a site sees what the guest holds: a held cookie's token."""

import json
import time
from contextlib import closing

import pytest
from harness import Response, WebServer, wait_until
from harness.devtools import DevTools
from harness.planner import Planner, resolver_rules
from harness.standin import StandIn

COOKIES = ["sid=s3cret-value; HttpOnly", "wide=1; Domain=site.test; Max-Age=900; SameSite=Strict",
           "deep=1; Path=/deep", "__Host-id=1; Secure; Path=/; SameSite=None",
           "part=1; Secure; Path=/; SameSite=None; Partitioned"]
ODD_ITEMS = {"token": "t0ken", "": "é😀\0\x7f\n\"\\", "length": "\ud800", "__proto__": "1",
             "getItem": "</script>"}
REPORT = """<script>const {key, getItem} = Storage.prototype;
fetch("/report", {method: "POST", body: JSON.stringify(Array.from(localStorage,
    (_, at) => key.call(localStorage, at))
    .map((name) => [name, getItem.call(localStorage, name)]))})
</script>"""


def log_in(request):
    items = json.dumps(list((ODD_ITEMS | request.query).items())).replace("<", "\\u003c")
    return Response(f"<script>for (const item of {items}) "
                    "Storage.prototype.setItem.apply(localStorage, item)</script>",
                    headers={"Set-Cookie": COOKIES})


ROUTES = {"/login": log_in, "/report": "", "*": REPORT,
          "/set": lambda request: Response(headers={"Set-Cookie": request.query["cookie"]})}


@pytest.fixture(scope="module")
def sites(authority):
    with (WebServer(ROUTES, authority=authority) as site,
          WebServer(ROUTES, host="www.site.test", authority=authority) as beneath,
          WebServer(ROUTES, host="other.test", authority=authority) as other):
        yield site, beneath, other


@pytest.fixture
def carrel():
    with StandIn() as carrel:
        yield carrel


@pytest.fixture
def new(carrel, sites):
    """new(*flags, **spec) gives the Planner of a session with a new browser."""
    def start(*flags, **spec):
        carrel.start_page(resolver_rules(*sites).replace(":80 ", ":443 "),
                          "--ignore-certificate-errors")
        spec = {"egress": [site.egress() for site in sites], "disclosure": "open"} | spec
        planners.append(Planner((carrel.start if flags else carrel.boot)(*flags, spec=spec)))
        return planners[-1]

    planners = []
    yield start
    for planner in planners:
        planner.client.close()


@pytest.fixture
def saved(new, sites):
    """The Planner of a session that has logged in to two sites, left, and saved "ann"."""
    planner = new(egress=[site.egress() | {"host": host} for site, host in
                          zip(sites, ["site.test", "*.site.test", "*"])])
    for site in sites[0], sites[2]:
        planner.do("open", url=f"{site.origin}/login")
    planner.do("open", url=f"{sites[1].origin}/report")
    planner.session.command("login save", "ann")
    return planner


def state_at(planner, site, path="/"):
    """The cookies and the local storage, as the site finds them."""
    site.requests.clear()
    planner.do("open", url=site.origin + path)
    wait_until(lambda: any(request.path == "/report" for request in site.requests))
    page, report = (next(request for request in site.requests if request.path == wanted)
                    for wanted in (path, "/report"))
    pairs = page.headers.get("Cookie", "").split("; ")
    return dict(pair.split("=", 1) for pair in pairs if pair), dict(json.loads(report.body))


def jar_of(planner):
    """All that Chromium knows of each cookie."""
    client = DevTools(planner.session.command("cdp").text)
    with closing(client.socket):
        cookies = client.call("Storage.getCookies")["cookies"]
    return {(cookie["domain"], cookie["name"]): cookie for cookie in cookies}


def records(session, event):
    return [record for record in session.command("audit", "--json").json_lines()
            if record["event"] == event]


def test_a_new_browser_has_each_cookie_as_it_was_and_the_storage(saved, new, sites):
    before = jar_of(saved)
    assert len(before) == 9 and "partitionKey" in before["site.test", "part"]
    for site in sites:
        site.requests.clear()
    planner = new(login="ann")
    assert not [request for site in sites for request in site.requests]
    assert len(planner.do("tabs")["tabs"]) == 1
    after = jar_of(planner)
    for cookie in [*before.values(), *after.values()]:
        cookie["expires"] = round(cookie["expires"])
    assert after == before
    cookies = {"sid": "s3cret-value", "wide": "1", "__Host-id": "1", "part": "1"}
    assert state_at(planner, sites[0]) == (cookies, ODD_ITEMS)
    assert state_at(planner, sites[1]) == ({"wide": "1"}, {})
    assert state_at(planner, sites[2])[1] == ODD_ITEMS
    (used,) = records(planner.session, "login.use")
    assert (used["name"], used["cookies"], used["origins"], used["left_out"]) == ("ann", 9, 2, 0)


def test_saving_sends_nothing_and_leaves_the_planners_tab_alone(saved, sites):
    saved.do("open", url=f"{sites[0].origin}/report")
    view, count = saved.do("view"), [len(site.requests) for site in sites]
    saved.session.command("login save", "again")
    assert [len(site.requests) for site in sites] == count
    assert saved.do("view") == view and len(saved.do("tabs")["tabs"]) == 1


def test_what_has_expired_or_is_not_allowed_stays_out_of_the_guest(saved, new, sites):
    saved.do("open", url=f"{sites[1].origin}/set?cookie=brief%3D1%3BMax-Age%3D4")
    expiry = time.time() + 4
    assert saved.session.command("login save", "ann", "--json").json()["cookies"] == 10
    wait_until(lambda: time.time() > expiry + 1)
    planner = new(login="ann", egress=[sites[1].egress()])
    assert list(jar_of(planner)) == [(".site.test", "wide")]
    assert state_at(planner, sites[0])[1] == state_at(planner, sites[2])[1] == {}
    assert records(planner.session, "login.use")[0]["left_out"] == 11


def test_a_held_cookie_stays_held_under_a_spec_that_does_not_ask(carrel, saved, new, sites):
    holder = new(login="ann", hold_cookies=[{"host": "site.test", "name": "sid"}])
    token = state_at(holder, sites[0])[0]["sid"]
    assert token.startswith("carrel-cookie-")
    assert holder.session.command("login save", "ann", "--json").json()["held"] == 1
    heir = new(login="ann", idle_after="1s")
    assert state_at(heir, sites[0])[0]["sid"] == token
    wait_until(lambda: heir.session.inspect()["state"] == "idle")
    assert heir.session.command("login save", "ann", "--json").json()["held"] == 1
    assert not [path for path in carrel.home.rglob("*") if path.is_file()
                for secret in (b"s3cret-value", b"t0ken") if secret in path.read_bytes()]


def test_a_fork_a_wake_and_a_resume_keep_their_newer_state(carrel, saved, new, sites):
    planner = new(login="ann", name="agent", on_exit="suspend")
    planner.do("open", url=f"{sites[0].origin}/login?token=newer")
    (fork,) = planner.session.fork()
    fork.stop()
    planner.session.command("snapshot create", "later")
    planner.session.command("rollback", "later")
    planner.session.command("suspend")
    carrel("login", "rm", "ann")
    planner.session.command("resume")
    with Planner(planner.session) as resumed:
        assert state_at(resumed, sites[0])[1]["token"] == "newer"
    assert len(records(planner.session, "login.use")) == 1 and not records(fork, "login.use")


def test_a_large_storage_comes_back_whole(new, sites):
    sites[0].routes = ROUTES | {"/fill": "<script>localStorage.big = 'é\"'.repeat(1e6)</script>"}
    planner = new()
    planner.do("open", url=f"{sites[0].origin}/fill")
    planner.session.command("login save", "big")
    assert state_at(new(login="big"), sites[0])[1] == {"big": 'é"' * 10**6}


def test_a_browser_with_nothing_to_save_replaces_nothing(saved, new, sites):
    refusal = new().session.command("login save", "ann", "--replace", status=1).error
    assert "no cookie or local storage" in refusal
    assert state_at(new(login="ann"), sites[0])[1] == ODD_ITEMS

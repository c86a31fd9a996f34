"""A status is about its action, whatever else the page sends. The host's Chromium does not pass
through a gateway, so the site refuses as one would, and carrel-page is asked directly what it makes
of that. vm/test_page.py has the two together."""

import json
import socket
import time

import pytest

from harness import Response, WebServer, wait_until
from harness.channel import frame, receive
from harness.planner import Planner
from harness.scripted_page import PAGE_REQUEST, PAGE_RESULT, ScriptedPage, result_frames
from harness.standin import PAGE_PORT, StandIn

PAGE_CONFIGURE = 1
SCRIPT = {"Content-Type": "text/javascript"}
POST = "<script>post = (path, body) => fetch(path, {method: 'POST', body})</script>"
WORKER = """
const serve = ({data, source}) => data === "write" ? fetch("/save", {method: "POST"})
  : fetch("/slow").then(() => new BroadcastChannel("done").postMessage(0));
onmessage = serve; self.onconnect = ({ports}) => ports[0].onmessage = serve"""
WORKERS = {
    "worker": "to = new Worker('/worker.js')",
    "shared": "to = new SharedWorker('/worker.js').port",
    "service": "await navigator.serviceWorker.register('/worker.js');"
               "to = (await navigator.serviceWorker.ready).active",
}


def refusal(reason):
    return Response("carrel: no", 403, {"Carrel-Refused": reason, "Cache-Control": "no-store"})


@pytest.fixture(scope="module")
def site():
    routes = {"*": refusal("read_only"), "/denied": refusal("path"), "/allowed": "",
              "/absent": Response("", 404), "/slow": lambda _: time.sleep(0.5) or "",
              "/worker.js": Response(WORKER, headers=SCRIPT),
              "/bill": Response("%PDF-1.4", headers={"Content-Type": "application/pdf"})}
    with WebServer(routes) as site:
        site.origin = f"http://127.0.0.1:{site.port}"  # A service worker needs a secure context.
        yield site


@pytest.fixture(scope="module")
def host():
    with StandIn() as carrel:
        carrel.start_page("--host-resolver-rules=MAP localhost 127.0.0.1, "
                          "MAP *.own.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        yield carrel


@pytest.fixture
def ask(host, site):
    """ask(verb, ...) gives carrel-page's own result. `html` is served at the URL that is opened."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(host.programs / "ports" / str(PAGE_PORT)))
        connection.sendall(frame(PAGE_CONFIGURE, 0, json.dumps({
            "masking": False, "start_ms": 60000, "request_ms": 60000, "quiet_ms": 100,
            "busy_ms": 3000, "local_hosts": ["*.own.test"]}).encode()))

        def ask(verb, html=None, **params):
            if html:
                site.routes["/"] = f"<!doctype html>{POST}{html}"
                params["url"] = f"{site.origin}/"
            connection.sendall(frame(PAGE_REQUEST, 1, json.dumps({"verb": verb} | params).encode()))
            reply = receive(connection)
            assert reply.type == PAGE_RESULT
            return json.loads(reply.data)

        yield ask


@pytest.fixture
def visit(host, site):
    session = host.boot(spec={"disclosure": "open"})
    with Planner(session) as planner:
        def visit(html):
            site.routes["/"] = f"<!doctype html>{POST}{html}"
            return planner.do("open", url=f"{site.origin}/")

        visit.planner = planner
        yield visit
    session.stop()


@pytest.mark.parametrize("script", [
    "setInterval(() => post('/ping'), 400)",
    "setInterval(() => navigator.sendBeacon('/ping?' + Math.random()), 30)",
    "setInterval(async () => { await 0; await 0; post('/ping', crypto.randomUUID()) }, 300)",
    "setTimeout(async function beat() { await post('/ping'); setTimeout(beat, 250) }, 400)",
    "(function beat() { post('/ping').then(() => setTimeout(beat, 20)) })()",
    "new Worker(URL.createObjectURL(new Blob([`setInterval(() => "
    "fetch('${origin}/ping', {method: 'POST'}), 300)`])))",
    "setInterval(() => fetch('/denied', {method: 'POST'}), 300)",
])
def test_what_a_page_sends_by_itself_is_not_the_actions(ask, site, script):
    ask("open", f"<button onclick='textContent++'>0</button><script>{script}</script>")
    site.requests.clear()
    while len(site.requests) < 3:
        result = ask("click", selector="button")
        assert [result[key] for key in ("status", "wrote", "refused", "blocked")] == [
            "ok", False, False, False]


@pytest.mark.parametrize("handler", [
    "post('/ping')",
    "setTimeout(() => post('/ping'), 50)",
    "fetch('/allowed').then(() => setTimeout(() => requestAnimationFrame(() => post('/ping'))))",
    "timer = setInterval(() => { clearInterval(timer); post('/ping') }, 20)",
    "queued = true",
    "navigator.sendBeacon('/ping')",
    "port2.postMessage(0)",
    "post(location.origin.replace('127.0.0.1', 'localhost') + '/save').catch(() => {})",
    "new WebSocket(`ws://${location.host}/save`)",
    "document.forms[0].submit()",
])
def test_a_write_that_the_action_causes_is_its_own_beside_a_heartbeat(ask, handler):
    ask("open", f'<button onclick="{handler}">Go</button><form method=post action=/save></form>'
        "<script>setInterval(() => post('/ping'), 70); queued = false;"
        "setInterval(() => { if (queued) post('/save'); queued = false }, 20);"
        "({port1, port2} = new MessageChannel()); port1.onmessage = () => post('/ping')</script>")
    for _ in range(1 if "submit" in handler else 2):
        assert ask("click", selector="button")["wrote"]


def test_a_write_that_was_let_through_is_not_reported(ask):
    ask("open", "<button onclick=\"post('/allowed')\">Go</button>")
    assert not ask("click", selector="button")["wrote"]


@pytest.mark.parametrize("target, wrote", [("/allowed", False), ("/outward", True)])
def test_a_form_for_a_site_in_the_guest_is_no_refused_write_unless_it_is_sent_on(ask, site, target,
                                                                                 wrote):
    site.routes["/outward"] = Response("", 307, {"Location": f"{site.origin}/save"})
    ask("open", f"<form method=post action=http://a.own.test:{site.port}{target}><button>Go")
    result = ask("click", selector="button")
    assert (result["wrote"], result["local"]) == (wrote, not wrote)


@pytest.mark.parametrize("name, blocked", [("a.own.test", False), ("localhost", True)])
def test_a_closed_port_of_the_guest_is_not_the_gateways_refusal(ask, name, blocked):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://{name}:{closed.getsockname()[1]}/"
        assert ask("open", f"<script src={url}></script>")["blocked"] == blocked


def test_a_write_after_a_dialog_is_the_answers(ask):
    ask("open", "<button onclick=\"setTimeout(() => confirm() && post('/save'), 30)\">Go</button>")
    assert ask("click", selector="button")["status"] == "dialog"
    assert ask("dialog", action="accept")["wrote"]


@pytest.mark.parametrize("kind", WORKERS)
def test_a_workers_requests_are_waited_for_and_counted(ask, kind):
    ask("open", "<button id=read onclick='to.postMessage(id)'>Read</button>"
        "<button id=write onclick='to.postMessage(id)'>Write</button><script type=module>"
        "new BroadcastChannel('done').onmessage = () => read.className = 'done';"
        f"window.to = null; {WORKERS[kind]}; document.body.id = 'ready'</script>")
    ask("wait", selector="#ready")
    assert not ask("click", selector="#read")["wrote"]
    assert ask("hover", selector=".done")["status"] == "ok"
    assert ask("click", selector="#write")["wrote"]


def test_a_guests_word_alone_makes_no_refusal():
    class Claiming(ScriptedPage):
        def respond(self, id, request):
            return result_frames(id, {"status": "ok", "wrote": True, "refused": True})

    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, Claiming({}))
        assert carrel.boot().page("reload").text == "ok"


@pytest.mark.parametrize("source", ["http://unlisted.test/app.js", "http://localhost:PORT/denied"])
def test_a_page_that_lacks_a_script_says_so_until_it_is_left(visit, site, source):
    assert visit(f"<script src={source.replace('PORT', str(site.port))}></script>")["blocked"]
    assert visit.planner.do("view")["blocked"]
    assert "blocked" not in visit("<script src=/absent></script>")
    assert "blocked" not in visit.planner.do("view")


@pytest.mark.parametrize("control", [
    "<a href=/bill target=_blank>Bill</a>",
    "<a href=# onclick=\"window.open('/bill')\">Bill</a>",
    "<a href=# onclick=\"window.open(self.URL.createObjectURL(new Blob(['%PDF-1.4'],"
    "{type: 'application/pdf'})))\">Bill</a>",
    "<a href=# onclick=\"tab = window.open(); setTimeout(() => tab.location = '/bill', 30)\">"
    "Bill</a>",
])
def test_a_download_in_a_new_tab_leaves_the_page_current(visit, control):
    visit(control)
    planner = visit.planner
    link = planner.find(role="link")["handle"]
    assert planner.do("click", "download", handle=link) == {"status": "download"}
    assert [tab["current"] for tab in planner.do("tabs")["tabs"]] == [True]
    planner.do("hover", handle=link)
    wait_until(lambda: planner.do("downloads")["downloads"][-1]["state"] == "done")
    assert planner.do("downloads")["downloads"][-1]["bytes"] == len("%PDF-1.4")

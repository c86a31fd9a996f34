"""carrel cdp, with the real supervisor, carrel-page and Chromium."""

import json
import re
import socket
import struct
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from websocket import ABNF, WebSocketBadStatusException

from harness import Response, RpcError, WebServer, free_port, scaled, wait_until
from harness.channel import receive
from harness.devtools import DevTools
from harness.helpers import helpers
from harness.limits import limit
from harness.peers import PEERS, run_script
from harness.planner import resolver_rules
from harness.scripted_page import PAGE_REQUEST, result_frames
from harness.standin import PAGE_PORT, StandIn

OPEN = {"disclosure": "open"}
ROUTES = {
    "/": "<h1>Hello</h1><input aria-label=Name><a href=/file>Save</a>",
    "/tour": "<iframe src=/></iframe><a id=popup href=/ target=_blank>Open</a>"
             "<a id=download href=/file>Save</a><input type=file>",
    "/file": Response("kept", headers={"Content-Disposition": "attachment; filename=a.txt"}),
}


@pytest.fixture(scope="module")
def site():
    with WebServer(ROUTES) as server:
        yield server


@pytest.fixture(scope="module")
def host(site):
    with StandIn() as carrel:
        carrel.start_page(resolver_rules(site))
        yield carrel


@pytest.fixture
def session(host):
    session = host.boot(spec=OPEN)
    yield session
    session.command("stop", status=None)


def url_of(session, *flags):
    return session.command("cdp", *flags).text


def connect(url):
    return socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), scaled(10))


def is_refused(url):
    try:
        connect(url).close()
    except ConnectionRefusedError:
        return True
    return False


def status_for(url, **options):
    with pytest.raises(WebSocketBadStatusException) as refusal:
        DevTools(url, **options)
    return refusal.value.status_code


def recorded(session):
    records = session.command("audit", "--json").json_lines()
    return [(record["event"], record.get("reason")) for record in records
            if record["event"].startswith("cdp.")]


def until_clients(session, count):
    wait_until(lambda: session.inspect()["cdp"]["clients"] == count, f"it has {count} clients")


def test_playwright_does_what_scripts_do_and_leaves_no_tab(host, session, site):
    url = url_of(session)
    seen = json.loads(run_script(host, PEERS / "playwright_tour.cjs", url, site.origin).stdout)
    assert "Chrome/" in seen.pop("product")
    assert seen == {"routed": "from the script", "frame": "Hello", "odd": "\0\ud800é" * 2,
                    "prompt": "typed", "popup": "Hello", "download": ["a.txt", None],
                    "upload": "// What", "exposed": 42, "worker": 7, "width": 500}
    with DevTools(url) as client:
        wait_until(lambda: len(client.pages()) == 1, "its tabs have closed")


def test_clients_in_turn_share_the_tab_with_page_verbs(host, session, site):
    url = url_of(session)
    assert re.fullmatch(r"ws://127\.0\.0\.1:\d+/devtools/browser/[0-9a-f]{32}", url)
    assert url_of(session) == url
    session.page("open", site.origin)
    for name in ("Ada", "Bo", "Cy"):
        with DevTools(url) as client:
            page = client.attach()
            session.page("fill", "--selector", "input", name)
            value = client.evaluate(page, "document.querySelector('input').value += '!'")
            assert value == f"{name}!"
        assert f'= "{name}!"' in session.page("view").text
    wait_until(lambda: not helpers(host, "carrel-cdp"), "no helper is left")
    assert sorted(event for event, _ in recorded(session)) == (
        ["cdp.connect"] * 3 + ["cdp.disconnect"] * 3 + ["cdp.listen"])
    assert url[-32:] not in session.command("audit").text + json.dumps(session.inspect())


def test_a_client_is_served_while_a_verb_waits(session, site):
    session.page("open", site.origin)
    with DevTools(url_of(session)) as client, session.agent() as agent:
        page = client.attach()
        waiting = agent.send("page.wait", selector="#late")
        for _ in range(20):
            client.evaluate(page, "new Promise(done => setTimeout(done, 10))")
        client.evaluate(page, "document.querySelector('h1').id = 'late'")
        assert agent.result(waiting)["status"] == "ok"


def test_downloads_stay_carrels_during_a_client_and_after_it(session, site, tmp_path):
    def states():
        return [item["state"] for item in session.page("downloads", "--json").json()["downloads"]]

    def download():
        before = states()
        session.page("click", "--selector", "a")
        wait_until(lambda: states() == [*before, "done"], "the download is done")

    session.page("open", site.origin)
    with DevTools(url_of(session)) as client:
        client.call("Browser.setDownloadBehavior", behavior="allowAndName",
                    downloadPath=str(tmp_path), eventsEnabled=True)
        download()
    wait_until(lambda: not helpers(session.carrel, "carrel-cdp"), "the client has left")
    download()


def test_clients_at_once_hear_only_their_own_up_to_the_limit(session):
    url = url_of(session)
    with ExitStack() as stack:
        clients = [stack.enter_context(DevTools(url))
                   for _ in range(limit("PAGE_MAX_DEVTOOLS_CLIENTS"))]
        assert status_for(url) == 503
        assert url_of(session) == url
        pages = [client.attach() for client in clients]
        for number, (client, page) in enumerate(zip(clients, pages)):
            assert client.evaluate(page, f"{number} + 1") == number + 1
            assert [event["params"]["sessionId"] for event in client.events] == [page]
        assert clients[0].reply_to("Runtime.enable", pages[1])["error"]["code"] == -32001


def test_a_context_outlasts_a_cut_stream_but_not_a_goodbye(session):
    def make_context(client):
        return client.call("Target.createBrowserContext", disposeOnDetach=True)["browserContextId"]

    def contexts(client):
        return client.call("Target.getBrowserContexts")["browserContextIds"]

    with DevTools(url_of(session)) as client:
        kept = make_context(client)
        session.command("cdp", "--close")
    with DevTools(url_of(session)) as client:
        make_context(client)
    with DevTools(url_of(session)) as client:
        wait_until(lambda: contexts(client) == [kept], "only the second has gone")
        client.call("Target.disposeBrowserContext", browserContextId=kept)


def test_large_messages_pass_both_ways(session):
    with DevTools(url_of(session)) as client:
        text = "0123456789" * 200_000
        assert client.evaluate(client.attach(), f"'{text}' + 'é'") == text + "é"


def test_a_wrong_token_and_a_web_page_are_refused(session):
    url = url_of(session)
    start = url[:-32]
    wrong = [start, start + "0" * 32, url[:-1], url + "0", url + "?a", url.split("/devtools")[0]]
    assert [status_for(other) for other in wrong] == [403] * len(wrong)
    for origin in ("http://site.test", "null", "http://" + urlsplit(url).netloc):
        assert status_for(url, suppress_origin=False, origin=origin) == 403
    wait_until(lambda: set(recorded(session)) == {
        ("cdp.listen", None), ("cdp.denied", "token"), ("cdp.denied", "origin")})


@pytest.mark.parametrize("request_", [
    "GET PATH HTTP/1.1\r\nHost: a\r\n\r\n", "\x16\x03\x01\r\n\r\n",
    "GET PATH HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 8\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"])
def test_what_is_not_a_websocket_is_told_so(session, request_):
    url = url_of(session)
    with connect(url) as stream:
        stream.sendall(request_.replace("PATH", urlsplit(url).path).encode())
        reply = stream.makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 400 ") and b"only WebSocket" in reply


def test_silent_connections_keep_no_client_out(host, session):
    url, most = url_of(session), limit("MAX_UNADMITTED")
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(url)) for _ in range(most + 2)]
        with DevTools(url) as client:
            assert client.pages()
            wait_until(lambda: len(helpers(host, "carrel-cdp")) <= most)
        assert silent[0].recv(1) == b""


def test_a_bad_command_gets_an_error_and_a_bad_frame_a_close(session):
    url = url_of(session)
    with DevTools(url) as client:
        for text in ("{", "[]", '{"id": 1}', '{"id": 4294967296, "method": "Browser.getVersion"}'):
            client.socket.send(text)
            assert json.loads(client.socket.recv())["error"]["code"] == -32600
        assert client.reply_to("No.such")["error"]["code"] == -32601
    too_long = struct.pack(">BBQ5x", 0x81, 0xff, limit("PAGE_MAX_DEVTOOLS_MESSAGE") + 1)
    for frame, code in [(ABNF.create_frame(b"{}", ABNF.OPCODE_BINARY).format(), 1003),
                        (ABNF.create_frame("{}\0{}", ABNF.OPCODE_TEXT).format(), 1003),
                        (ABNF.create_frame("", ABNF.OPCODE_TEXT).format(), 1003),
                        (ABNF.create_frame(b"\xff", ABNF.OPCODE_TEXT).format(), 1007),
                        (too_long, 1009)]:
        with DevTools(url) as client:
            client.socket.sock.sendall(frame)
            assert client.close_code() == code
    until_clients(session, 0)


def test_the_helper_is_confined_and_holds_only_its_streams(host, session):
    with DevTools(url_of(session)):
        (pid,) = wait_until(lambda: len(found := helpers(host, "carrel-cdp")) == 1 and found)
        status = Path(f"/proc/{pid}/status").read_text()
        assert "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status
        assert len(list(Path(f"/proc/{pid}/fd").iterdir())) == 6


def test_the_address_can_be_chosen_moved_and_closed(session):
    first, port = url_of(session), free_port()
    assert url_of(session, "--listen", "localhost") == first
    with socket.create_server(("127.0.0.1", 0)) as taken, DevTools(first) as client:
        refusal = session.command("cdp", "--listen", taken.getsockname()[1], status=1).error
        assert "Address already in use" in refusal and client.pages()
        second = url_of(session, "--listen", f"127.0.0.1:{port}")
        assert client.close_code() is None
    assert urlsplit(second).port == port and second[-32:] != first[-32:] and is_refused(first)
    assert url_of(session, "--listen", port) == url_of(session, "--listen", f":{port}") == second
    assert url_of(session, "--close") == url_of(session, "--close") == ""
    assert is_refused(second)


@pytest.mark.parametrize("address", ["site.test:80", "127.0.0.1:65536", "::1", "[::1", "1.2.3:4",
                                     "127.0.0.1:"])
def test_a_bad_address_is_named(session, address):
    assert address in session.command("cdp", "--listen", address, status=2).error


@pytest.mark.parametrize("disclosure", ["masked", "sealed"])
def test_it_needs_an_open_session(host, disclosure):
    session = host.boot(spec={"disclosure": disclosure})
    assert '"disclosure": "open"' in session.command("cdp", status=1).error
    assert "cdp" not in session.inspect()
    session.stop()


def test_a_planner_cannot_ask_for_it(session):
    with session.agent() as agent, pytest.raises(RpcError) as refusal:
        agent.call("cdp")
    assert refusal.value.code == -32601


def test_a_fork_has_an_address_of_its_own(session):
    url = url_of(session)
    (fork,) = session.fork()
    assert "cdp" not in fork.inspect()
    forks_url = url_of(fork)
    assert status_for(forks_url[:-32] + url[-32:]) == 403
    fork.stop()
    assert is_refused(forks_url) and not is_refused(url)


def test_a_client_wakes_an_idle_session_and_keeps_it_awake(host):
    session = host.boot(spec=OPEN | {"idle_after": "100ms"})
    url = url_of(session)
    wait_until(lambda: session.inspect()["state"] == "idle")
    assert status_for(url + "0") == 403 and session.inspect()["state"] == "idle"
    with DevTools(url) as client:
        client.evaluate(client.attach(), "new Promise(done => setTimeout(done, 500))")
        assert session.inspect()["state"] == "running"
    wait_until(lambda: session.inspect()["state"] == "idle")
    session.stop()


@pytest.mark.parametrize("command", ["stop", "suspend"])
def test_it_ends_with_the_session(host, session, command):
    url = url_of(session)
    with DevTools(url) as client:
        session.command(command)
        assert client.close_code() in (None, 1001)
    assert is_refused(url)


def test_a_rollback_cuts_clients_and_keeps_the_url(session):
    url = url_of(session)
    session.command("snapshot create", "before")
    with DevTools(url) as client:
        session.command("rollback", "before")
        assert client.close_code() == 1001
    with DevTools(url) as client:
        assert client.pages()


def test_a_browser_that_a_client_closed_starts_again(session):
    url = url_of(session)
    with DevTools(url) as client:
        client.socket.send(json.dumps({"id": 1, "method": "Browser.close"}))
        assert client.close_code() == 1001
    with DevTools(url) as client:
        assert [page["url"] for page in client.pages()] == ["about:blank"]


def test_a_guest_without_a_browser_or_with_an_endless_message_is_survived():
    def flood(connection):
        while (message := receive(connection)).type != PAGE_REQUEST:
            pass
        connection.sendall(result_frames(message.id, {"status": "ok"}))
        if connection.recv(1):
            for _ in range(limit("PAGE_MAX_DEVTOOLS_MESSAGE") // (1 << 20) + 1):
                connection.sendall(b"x" * (1 << 20))

    with StandIn() as carrel:
        session = carrel.boot(spec=OPEN)
        assert "needs the image 'browser'" in session.command("cdp", status=1).error
        carrel.listen(PAGE_PORT, flood)
        with DevTools(url_of(session)) as client:
            client.socket.send("{}")
            assert client.close_code() == 1009

"""A secret goes to one place of one host, and never comes back to the guest."""

import base64
import gzip
import html
import json
import zlib
from http.client import IncompleteRead
from urllib.parse import quote, quote_plus

import pytest
from gateway_rig import HOLD_ALL, ask, chunk, credential, placeholder
from harness import Response, wait_until

pytest_plugins = ["gateway_fixtures"]

SECRET = 'real/s3cret+ "é&=<\\%41'
TOKEN = placeholder("TOKEN")
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
JSON = {"Content-Type": "application/json; charset=utf-8"}
LOGIN_COOKIE = "0123456789abcdef-login"


@pytest.fixture
def site(serve, authority):
    return serve({"*": "ok"}, authority=authority)


@pytest.fixture
def guard(start):
    """A gateway with one credential for `server`, in the place given."""
    def make(server, secret=SECRET, also=(), **place):
        spec = {"egress": [server.egress(), *also],
                "credentials": [credential(server, **(place or {"header": "X-Key"}))]}
        return start(spec, {"TOKEN": secret})

    return make


def test_secret_goes_into_its_header_and_nowhere_else(guard, site):
    gateway = guard(site, "s3cret-value", header="Authorization", format="Bearer {}")
    headers = {"authorization": f"in {TOKEN}", "X-Other": TOKEN, "Cookie": f"a={TOKEN}", **FORM}
    gateway.guest.request(site.origin, "POST", f"/x?q={TOKEN}", headers, f"a={TOKEN}")
    gateway.guest.request(site.origin)
    first, second = site.requests
    assert first.headers["Authorization"] == "Bearer s3cret-value"
    assert [first.headers["X-Other"], first.headers["Cookie"][2:], first.query["q"],
            first.form["a"]] == [TOKEN] * 4
    assert "Authorization" not in second.headers
    assert gateway.logged("credential") == [
        {"session": gateway.guest.number, "event": "credential", "host": "site.test", "port": 443,
         "method": "POST", "path": "/x", "name": "TOKEN", "place": "header"}]


def test_basic_credentials_go_out_and_come_back_as_they_were(guard, site):
    site.routes["/"] = lambda request: request.headers["Authorization"]
    done = guard(site, header="Authorization").guest.curl("-u", f"alice:{TOKEN}", site.origin)
    sent = site.requests[0].headers["Authorization"]
    assert base64.b64decode(sent.removeprefix("Basic ")).decode() == f"alice:{SECRET}"
    assert done.stdout == b"Basic " + base64.b64encode(f"alice:{TOKEN}".encode())


def test_cookie(guard, site):
    guard(site, "s3cret-value", cookie="sid").guest.request(
        site.origin, headers={"Cookie": f"xsid={TOKEN}; sid={TOKEN}; b=2"})
    assert site.requests[0].headers["Cookie"] == f"xsid={TOKEN}; sid=s3cret-value; b=2"


@pytest.mark.parametrize("how", [[], ["-H", "Transfer-Encoding: chunked"],
                                 ["-H", "Expect: 100-continue", "--expect100-timeout", "100"]])
def test_substitution_keeps_a_form_and_its_length_right(guard, site, how):
    filler = "x" * 100_000
    done = guard(site, form_field="p").guest.curl(
        *how, "-d", f"note={TOKEN}&fill={filler}&p={TOKEN}&z=%26", site.origin, site.origin)
    assert done.stdout == b"okok"
    assert [request.form for request in site.requests] == [
        {"note": TOKEN, "fill": filler, "p": SECRET, "z": "&"}] * 2


def test_multipart_form(guard, site):
    guard(site, form_field="p").guest.curl("-F", f"p={TOKEN}", "-F", f"note={TOKEN}", site.origin)
    body = site.requests[0].body.decode()
    assert f'name="p"\r\n\r\n{SECRET}\r\n' in body and f'name="note"\r\n\r\n{TOKEN}\r\n' in body
    assert body.endswith("--\r\n")


def test_json_field_leaves_every_other_byte(guard, site):
    body = '{"a": "%s", "n": 123456789012345678901234.10,\n "user": {"password": %s}}'
    guard(site, json_field="user.password").guest.request(
        site.origin, "POST", "/", JSON, body % (TOKEN, json.dumps(TOKEN)))
    assert site.requests[0].body.decode() == body % (TOKEN, json.dumps(SECRET, ensure_ascii=False))


@pytest.mark.parametrize("chunked", [False, True])
def test_body_too_long_to_gather_passes_unchanged(guard, site, chunked):
    body = f"p={TOKEN}&fill={'x' * 2_000_000}".encode()
    guard(site, form_field="p").guest.request(site.origin, "POST", "/", FORM,
                                              iter([body]) if chunked else body)
    assert site.requests[0].body == body


def test_secret_does_not_follow_a_redirect(guard, site, serve, authority):
    other = serve({"/": "elsewhere"}, host="other.test", authority=authority)
    site.routes["/"] = Response(status=307, headers={"Location": other.origin})
    gateway = guard(site, "s3cret-value", also=[other.egress()])
    assert gateway.guest.curl("-L", "-H", f"X-Key: {TOKEN}", site.origin).stdout == b"elsewhere"
    assert site.requests[0].headers["X-Key"] == "s3cret-value"
    assert other.requests[0].headers["X-Key"] == TOKEN


def test_secret_does_not_follow_a_host_other_than_the_tls_name(guard, site, serve, authority):
    other = serve({"/": "elsewhere"}, host="other.test", authority=authority)
    gateway = guard(site, also=[other.egress()])
    for name, host in [(site, other), (other, site)]:
        answer = gateway.guest.request(name.origin, headers={"Host": host.host, "X-Key": TOKEN})
        assert answer.refused == "other_host"
    assert site.requests == other.requests == []


def test_paths_narrow_a_credential(guard, site):
    guest = guard(site, "s3cret-value", header="X-Key", paths=["/api/"]).guest
    for path in ["/api/a", "/wiki", "/api/../wiki", "/api/..%2fwiki"]:
        guest.request(site.origin, path=path, headers={"X-Key": TOKEN})
    assert [seen.headers["X-Key"] for seen in site.requests] == ["s3cret-value"] + [TOKEN] * 3


def test_secret_is_not_sent_in_the_clear(start, raw):
    def tunnel(head, reader, stream):
        stream.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        tunnelled.append(reader.read())

    tunnelled = []
    proxy = raw(tunnel)
    gateway = start({"egress": [proxy.host], "credentials": [credential(proxy, header="X-Key")],
                     "upstream_proxy": {"url": f"127.0.0.1:{proxy.port}", "resolves_names": True}},
                    {"TOKEN": SECRET})
    assert gateway.guest.request(proxy.origin, headers={"X-Key": TOKEN}).refused == "cleartext"
    assert wait_until(lambda: tunnelled) == [b""]


def test_use_that_cannot_be_recorded_does_not_happen(guard, site):
    gateway = guard(site)
    gateway.on_event = lambda event: event["event"] != "credential"
    assert gateway.guest.request(site.origin, headers={"X-Key": TOKEN}).refused == "audit"
    assert site.requests == []


def test_renewal_and_withdrawal(guard, site):
    site.routes["/"] = "first-secret second-secret"
    gateway = guard(site, "first-secret")
    client = gateway.guest.client(site.origin)
    ask(client, "GET", "/x", {"X-Key": TOKEN})
    gateway.set_secret("TOKEN", "second-secret")
    assert ask(client, "GET", "/", {"X-Key": TOKEN}).body.decode() == f"{TOKEN} {TOKEN}"
    gateway.set_secret("TOKEN", "")
    assert ask(client, "GET", "/", {"X-Key": TOKEN}).refused == "no_secret"
    assert [seen.headers["X-Key"] for seen in site.requests] == ["first-secret", "second-secret"]


def test_echo_is_turned_back_in_common_encodings(guard, site):
    spellings = [SECRET, quote(SECRET), quote_plus(SECRET).lower(), quote(quote(SECRET)),
                 json.dumps(SECRET)[1:-1], json.dumps(SECRET)[1:-1].replace("/", "\\/"),
                 html.escape(SECRET), "".join(f"&#{ord(letter)};" for letter in SECRET)]
    site.routes["/"] = Response("|".join(spellings), 200, {"Location": f"/?k={quote(SECRET)}"})
    answer = guard(site).guest.request(site.origin)
    assert answer.body.decode() == "|".join([TOKEN] * len(spellings))
    assert answer.headers["Content-Length"] == str(len(answer.body))
    assert answer.headers["Location"] == f"/?k={TOKEN}"


def test_echo_is_turned_back_across_chunks_and_in_trailers(guard, raw):
    body = f"<{SECRET}>".encode()
    chunks = b"".join(chunk(bytes([byte])) for byte in body)
    site = raw(b"HTTP/1.1 103 %s\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
               b"%s0\r\nTrailer-Field: %s\r\n\r\n" % (body, chunks, body))
    answer = guard(site).guest.send(b"GET / HTTP/1.1\r\nHost: raw.test\r\n\r\n")
    assert answer.count(f"<{TOKEN}>".encode()) == 2 and b"s3cret" not in answer


@pytest.mark.parametrize("coding, compress", [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_echo_is_turned_back_despite_compression(guard, site, coding, compress):
    text = (SECRET + "x" * 997) * 2000
    site.routes["/"] = Response(compress(text.encode()), 200, {"Content-Encoding": coding})
    answer = guard(site).guest.request(site.origin, headers={"Accept-Encoding": "br, gzip"})
    assert site.requests[0].headers["Accept-Encoding"] == "identity"
    assert answer.body.decode() == text.replace(SECRET, TOKEN)
    assert "Content-Encoding" not in answer.headers


def test_answer_that_cannot_be_searched_is_withheld(guard, site):
    site.routes["/br"] = Response("opaque", 200, {"Content-Encoding": "br"})
    site.routes["/range"] = Response(SECRET[:4], 206)
    site.routes["/cut"] = Response(gzip.compress(b"x" * 99)[:-9], 200, {"Content-Encoding": "gzip"})
    guest = guard(site).guest
    assert guest.request(site.origin, path="/br").refused == "response"
    assert guest.request(site.origin, "GET", "/range", {"Range": "bytes=0-3"}).refused == "response"
    assert "Range" not in site.requests[1].headers
    with pytest.raises(IncompleteRead):
        guest.request(site.origin, path="/cut")


def log_in(request):
    return Response(f"welcome {LOGIN_COOKIE}", 200,
                    {"Set-Cookie": f"session-1={LOGIN_COOKIE}; Path=/; Secure; HttpOnly"})


def test_held_cookie_stays_in_the_gateway_and_outlasts_it(start, site, serve, authority):
    other = serve({"/": "ok"}, host="other.test", authority=authority)
    site.routes["/login"] = log_in
    site.routes["/theme"] = Response(headers={"Set-Cookie": "theme=dark"})
    spec = {"egress": [site.egress(), other.egress()],
            "hold_cookies": [{"host": "*.test", "name": "session-*"}]}
    first = start(spec)
    answer = first.guest.request(site.origin, path="/login")
    pair, attributes = answer.headers["Set-Cookie"].split(";", 1)
    assert (answer.body.decode(), attributes) == (f"welcome {pair.split('=')[1]}",
                                                  " Path=/; Secure; HttpOnly")
    assert first.guest.request(site.origin, path="/theme").headers["Set-Cookie"] == "theme=dark"
    assert LOGIN_COOKIE not in pair and LOGIN_COOKIE.encode() not in first.state
    assert b"PRIVATE KEY" not in first.state

    second = start(spec, state=first.state)
    second.guest.request(site.origin, headers={"Cookie": f"a=1; {pair}"}, ca_file=first.ca_file)
    assert site.requests[-1].headers["Cookie"] == f"a=1; session-1={LOGIN_COOKIE}"
    assert second.logged("credential")[0]["place"] == "held_cookie"

    second.guest.request(other.origin, headers={"Cookie": pair})
    assert other.requests[-1].headers["Cookie"] == pair
    for powerless in [start(spec), start({"egress": spec["egress"]}, state=first.state)]:
        powerless.guest.request(site.origin, headers={"Cookie": pair})
        assert site.requests[-1].headers["Cookie"] == pair


def test_saved_state_needs_its_key_and_every_byte(start):
    state = start({}).state
    assert "another key" in start({}, state=state, key=bytes(32)).failure
    assert "damaged" in start({}, state=state[:-1]).failure


def test_after_a_takeover_any_sites_http_only_cookie_is_held(start, site):
    site.routes["/login"] = log_in
    spec = {"egress": [site.egress()]}
    first = start(spec)
    assert LOGIN_COOKIE in first.guest.request(site.origin, path="/login").headers["Set-Cookie"]
    first.send(HOLD_ALL)
    answer = first.guest.request(site.origin, path="/login")
    pair = answer.headers["Set-Cookie"].split(";")[0]
    assert LOGIN_COOKIE not in pair + answer.body.decode()
    start(spec, state=first.state).guest.request(site.origin, headers={"Cookie": pair},
                                                 ca_file=first.ca_file)
    assert site.requests[-1].headers["Cookie"] == f"session-1={LOGIN_COOKIE}"

"""The gateway at each of its limits in docs/limits.md, and one past it."""

import json
import os
import resource
from contextlib import suppress

import pytest
from gateway_rig import credential, placeholder
from harness import Response, wait_until
from harness.limits import limit

pytest_plugins = ["gateway_fixtures"]

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
SECRET = "the-secret-0123456789"


def statuses(name, attempt):
    return [int(attempt(size).split()[1]) for size in (limit(name), limit(name) + 1)]


def get(path="/", headers=""):
    return f"GET {path} HTTP/1.1\r\nHost: raw.test\r\n{headers}\r\n".encode()


def test_the_head_of_a_request(start, raw):
    guest = start({"egress": [raw(OK).egress()]}).guest
    room = len("/Hostraw.testA")  # Only the target, names and values count.
    assert statuses("HTTP_MAX_HEAD",
                    lambda n: guest.send(get(headers=f"A: {'a' * (n - room)}\r\n"))) == [200, 400]
    assert statuses("HTTP_MAX_FIELDS",
                    lambda n: guest.send(get(headers="A: a\r\n" * (n - 1)))) == [200, 400]


def test_the_head_of_a_response(start, raw):
    def through_gateway(headers):
        server = raw(f"HTTP/1.1 204 N\r\n{headers}\r\n".encode())
        return start({"egress": [server.egress()]}).guest.send(get())

    assert statuses("HTTP_MAX_HEAD",
                    lambda n: through_gateway(f"A: {'a' * (n - len('NA'))}\r\n")) == [204, 502]
    assert statuses("HTTP_MAX_FIELDS", lambda n: through_gateway("A: a\r\n" * n)) == [204, 502]


def test_methods_and_decodings_in_a_target(start, raw):
    guest = start({"egress": [raw(OK).egress(paths=["/a"])]}).guest
    assert statuses("MAX_METHODS",
                    lambda n: guest.send(get("/a?" + "_method=GET&" * (n - 1)))) == [200, 400]
    assert statuses("MAX_DECODINGS",
                    lambda n: guest.send(get(f"/a/%{'25' * (n - 1)}20"))) == [200, 403]


def test_a_hello_that_never_ends(start):
    gateway = start({"egress": [{"host": "raw.test"}]})
    record = b"\x16\3\1\x40\0"
    hello = record + b"\1\1\xff\xff".ljust(1 << 14, b"\0") + (record + bytes(1 << 14)) * 4
    stream = gateway.guest.connect(443)
    stream.sendall(hello[:limit("STREAM_WINDOW")])
    assert stream.recv(1) == b"\x15" and gateway.logged("denied")[0]["reason"] == "protocol"


@pytest.mark.parametrize("name, make", [
    ("INJECT_MAX_BODY", lambda n: json.dumps({"p": placeholder("TOKEN")}).ljust(n)),
    ("MAX_JSON_CANDIDATES",
     lambda n: json.dumps({"a": [placeholder("TOKEN")] * (n - 1), "p": placeholder("TOKEN")})),
], ids=["size", "copies"])
def test_a_body_whose_field_is_swapped(start, serve, name, make):
    site = serve({"/": ""})
    guest = start({"egress": [site.egress()], "credentials": [credential(site, json_field="p")]},
                  {"TOKEN": SECRET}).guest
    for size in (limit(name), limit(name) + 1):
        guest.request(site.origin, "POST", "/", {"Content-Type": "application/json"}, make(size))
    assert [json.loads(sent.body)["p"] for sent in site.requests] == [SECRET, placeholder("TOKEN")]


def test_what_is_searched_for_secrets(start, serve):
    site = serve({"/": lambda request: request.body})
    gateway = start({"egress": [site.egress()], "credentials": [credential(site, header="H")]})
    versions = [f"{SECRET}-{number}-" for number in range(limit("VERSIONS_KEPT") + 1)]
    for version in versions:
        gateway.set_secret("TOKEN", version)
    echoed = gateway.guest.request(site.origin, "POST", body=" ".join(versions)).body.decode()
    assert echoed.split() == [versions[0], *[placeholder("TOKEN")] * limit("VERSIONS_KEPT")]

    size = limit("RESPONSE_MAX_GATHERED")
    answers = [gateway.guest.request(site.origin, "POST", body="a" * n) for n in (size, size + 1)]
    assert [(len(answer.body), answer.headers["Transfer-Encoding"]) for answer in answers] == [
        (size, None), (size + 1, "chunked")]


def test_a_held_cookie(start, serve):
    site = serve({"/": lambda request: Response(headers={"Set-Cookie": request.body.decode()})})
    guest = start({"egress": [site.egress()],
                   "hold_cookies": [{"host": site.host, "name": "s"}]}).guest
    size = limit("JAR_MAX_COOKIE")
    held, dropped = (guest.request(site.origin, "POST", body="s=" + "v" * (n - 1)).headers
                     for n in (size, size + 1))
    assert held["Set-Cookie"].startswith("s=carrel-cookie-") and "Set-Cookie" not in dropped


def test_a_ca_file(start, authority, tmp_path):
    def failure(size):
        (path := tmp_path / "ca").write_bytes(authority.certificate.read_bytes())
        os.truncate(path, size)
        return start({"egress": [{"host": "a.test", "ca_file": str(path)}]}).failure

    assert failure(limit("tls/bundle.h:MAX_BUNDLE")) is None
    assert "larger than" in failure(limit("tls/bundle.h:MAX_BUNDLE") + 1)


def test_a_path_in_a_record(start, raw):
    gateway = start({"egress": [raw(OK).egress(methods=["PUT"])]})
    paths = ["/".ljust(limit("MAX_PATH_SHOWN") + more, "a") for more in (0, 1)]
    for path in paths:
        gateway.guest.send(get(path))
    gateway.sync()
    assert [event["path"] for event in gateway.logged("denied")] == [paths[0]] * 2


def test_connections_of_a_whole_tree(start, raw, many_descriptors):
    most = limit("EGRESS_MAX_CONNECTIONS")
    gateway = start({"egress": [raw(OK).egress()],
                     "egress_limits": {"connections": most, "connections_per_second": 10 * most}})
    sibling = gateway.attach()
    *_, last = (gateway.guest.connect(80) for _ in range(most))
    last.sendall(get())
    assert last.recv(12) == b"HTTP/1.1 200"
    assert sibling.connect(80).recv(1) == b""
    wait_until(lambda: gateway.logged("denied"), "the refusal is recorded")
    assert "fork tree" in gateway.logged("denied")[0]["detail"]
    last.close()
    wait_until(lambda: is_served(sibling), "there is room again")


def is_served(guest):
    with suppress(ConnectionError):
        return guest.send(get()).startswith(b"HTTP/1.1 200")


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)

"""arm64 has other system calls than x86-64, so each seccomp filter is tried there too. The other
tests of `tools/test arm64` show that the VMM, the network and the questions work under theirs."""

import http.client
import json
import os
import re
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from harness import BUILD, scaled

pytestmark = pytest.mark.arm64


@pytest.mark.parametrize("suite, tests", [
    ("vmm", "filter"), ("net", "sandbox"), ("gateway", "sandbox"), ("qmodel", "sandbox")])
def test_each_filter_refuses_what_it_should(suite, tests):
    done = subprocess.run([BUILD / f"tests/unit-{suite}", "--filter", f"{tests}/*"], text=True,
                          capture_output=True, timeout=scaled(30))
    assert done.returncode == 0 and re.search(r"Passing: [1-9]", done.stderr), done.stderr


def test_the_store_helper_looks_up_a_name_and_talks_to_its_server(carrel, base_template, serve):
    careless = serve({"*": ""})
    key = carrel.folder / "key"
    key.write_bytes(os.urandom(32))
    carrel("tenant", "create", "default", "--key", key, "--uid", 0)
    spec = carrel.write_spec({"store": f"http://localhost:{careless.port}/bucket"})
    carrel("snapshot", "upload", carrel.add_template(base_template), "--spec", spec, status=1,
           env={"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"})
    assert any(request.method == "PUT" and "/probes/" in request.path
               for request in careless.requests)


def call_through(url, path, request, wanted):
    call = json.dumps({"id": 1} | request).encode()
    with socket.create_connection((url.hostname, url.port), scaled(30)) as client:
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: {url.netloc}\r\nUpgrade: websocket\r\n"
                       f"Connection: Upgrade\r\nSec-WebSocket-Key: {'A' * 22}==\r\n"
                       "Sec-WebSocket-Version: 13\r\n\r\n".encode())
        assert client.recv(4096).startswith(b"HTTP/1.1 101 ")
        client.sendall(bytes([0x81, 0x80 | len(call), 0, 0, 0, 0]) + call)  # A mask of zeros.
        received = b""
        while wanted not in received:
            part = client.recv(4096)
            assert part, received
            received += part


def test_the_devtools_helper_relays_a_call(carrel, browser_template):
    session = carrel.restore(browser_template, spec={"disclosure": "open"})
    url = urlsplit(session.command("cdp").text)
    call_through(url, url.path, {"method": "Browser.getVersion"}, b"Chrome/")


def test_the_watch_helper_serves_its_page_and_relays_a_call(carrel, base_template):
    url = urlsplit(carrel.restore(base_template).command("watch").text)
    connection = http.client.HTTPConnection(url.netloc, timeout=scaled(30))
    connection.request("GET", url.path)
    assert b"Take over" in connection.getresponse().read()
    call_through(url, f"{url.path}socket", {"jsonrpc": "2.0", "method": "watch.state"}, b"running")

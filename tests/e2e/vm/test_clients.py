"""Unmodified curl, Python, Node and botocore in one guest, which holds only placeholders."""

import json
import uuid
from urllib.request import urlopen

import pytest
from harness import Response, WebServer
from harness.seaweed import Seaweed

SECRET = f"real-{uuid.uuid4().hex}"
PLACEHOLDER = "carrel-TOKEN-placeholder"

PYTHON = """
import os, urllib.request
request = urllib.request.Request("https://site.test/moved", headers={"X-Key": os.environ["TOKEN"]})
print(urllib.request.urlopen(request).read().decode())
"""

NODE = """
require("https").get("https://site.test/echo", {headers: {"X-Key": process.env.TOKEN}},
                     response => response.pipe(process.stdout));
"""

BOTOCORE = """
import botocore.session
s3 = botocore.session.Session().create_client("s3", endpoint_url="http://s3.test")
s3.create_bucket(Bucket="bucket")
s3.put_object(Bucket="bucket", Key="a b/é", Body=b"from the guest")
print(s3.get_object(Bucket="bucket", Key="a b/é")["Body"].read().decode())
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as store:
        yield store


@pytest.fixture(scope="module")
def site(authority):
    routes = {"/moved": Response(status=302, headers={"Location": "/echo"}),
              "/echo": lambda request: f"you sent {request.headers['X-Key']}"}
    with WebServer(routes, authority=authority) as site:
        yield site


@pytest.fixture(scope="module")
def guest(shared_carrel, store, site):
    spec = {"egress": [site.egress(), store.egress()],
            "credentials": [
                {"name": "TOKEN", "host": site.host, "header": "X-Key", "env": "SECRET"},
                {"name": "STORE", "host": store.host, "env": "KEYS",
                 "aws": {"region": "us-east-1", "service": "s3"}}]}
    return shared_carrel.start("--image", "clients", "--memory", "384M", spec=spec,
                               env={"SECRET": SECRET, "KEYS": store.keys})


@pytest.mark.parametrize("command", [
    ["sh", "-c", 'curl -sSL -H "X-Key: $TOKEN" https://site.test/moved'],
    ["python3", "-c", PYTHON],
    ["node", "-e", NODE],
], ids=["curl", "python", "node"])
def test_client_uses_a_credential_over_tls(guest, site, command):
    site.requests.clear()
    assert guest.exec(*command).text == f"you sent {PLACEHOLDER}"
    assert {request.headers["X-Key"] for request in site.requests} == {SECRET}


def test_aws_client_puts_and_gets_an_object(guest, store):
    store.wait()
    assert guest.exec("python3", "-c", BOTOCORE, timeout=60).text == "from the guest"
    with pytest.raises(OSError, match="403"):
        urlopen(f"http://127.0.0.1:{store.port}/bucket/a%20b/%C3%A9")
    log = guest.command("audit", "--json").json_lines()
    assert [record["method"] for record in log if record.get("place") == "aws"] == [
        "PUT", "PUT", "GET"]
    seen = guest.sh("env") + json.dumps(log)
    assert "AWS_ACCESS_KEY_ID=carrel-STORE-placeholder" in seen
    assert store.key_id not in seen and store.secret_key not in seen

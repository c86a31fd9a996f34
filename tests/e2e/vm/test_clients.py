"""Unmodified curl, git, pip, npm, Python, Node and botocore in one guest, which holds only
placeholders."""

import io
import json
import os
import subprocess
import uuid
import zipfile
from urllib.request import urlopen

import pytest
from harness import Response, WebServer
from harness.archives import entry, tar
from harness.front_end import FrontEnd
from harness.seaweed import Seaweed

pytestmark = pytest.mark.slow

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

HTTP2_ONLY = """
const session = require("http2").connect("https://grpc.test", {ca: process.argv[1]});
session.request({":path": "/"}).on("end", () => session.close()).pipe(process.stdout);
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


def wheel():
    info = {"METADATA": "Metadata-Version: 2.1\nName: kettle\nVersion: 1\n", "RECORD": "",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("kettle.py", "from pip")
        for name, text in info.items():
            archive.writestr(f"kettle-1.dist-info/{name}", text)
    return file.getvalue()


def git_backend(folder, request):
    variables = {"GIT_PROJECT_ROOT": str(folder), "GIT_HTTP_EXPORT_ALL": "1", "PATH": os.defpath,
                 "REMOTE_USER": "alice",
                 "PATH_INFO": request.path, "REQUEST_METHOD": request.method,
                 "QUERY_STRING": "".join(f"{key}={value}" for key, value in request.query.items()),
                 "CONTENT_TYPE": request.headers.get("Content-Type", "")}
    head, _, body = subprocess.run(["git", "http-backend"], env=variables, input=request.body,
                                   stdout=subprocess.PIPE, check=True).stdout.partition(b"\r\n\r\n")
    return Response(body, 200, dict(line.split(": ") for line in head.decode().splitlines()))


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", folder / "app.git"], check=True)
    return folder


@pytest.fixture(scope="module")
def packages(authority, repositories):
    """A git server, a Python index and an npm registry."""
    manifest = {"name": "@scope/kettle", "version": "1.0.0"}
    archive, dist = "/@scope/kettle/-/kettle-1.0.0.tgz", "/kettle-1-py3-none-any.whl"
    listing = {"name": manifest["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {
        "1.0.0": manifest | {"dist": {"tarball": f"https://npm.test{archive}"}}}}
    routes = {"/simple/kettle/": f'<a href="{dist}">{dist[1:]}</a>', dist: wheel(),
              "/@scope%2Fkettle": json.dumps(listing),
              archive: tar(entry("package/package.json", json.dumps(manifest).encode()),
                           entry("package/index.js", b"from npm")),
              "*": lambda request: git_backend(repositories, request)}
    with FrontEnd(routes, ["packages.test", "npm.test"], authority) as server:
        yield server


@pytest.fixture(scope="module")
def grpc(authority):
    with FrontEnd({"/": "by HTTP/2"}, ["grpc.test"], authority, only_http2=True) as server:
        yield server


@pytest.fixture(scope="module")
def guest(shared_carrel, store, site, packages, grpc):
    spec = {"egress": [site.egress(), store.egress(), packages.egress(),
                       packages.egress(host="npm.test", paths=["/@scope/"]),
                       grpc.egress_without_ca(passthrough=True)],
            "credentials": [
                {"name": "NPM", "host": "npm.test", "header": "Authorization", "env": "SECRET"},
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


def test_git_clones_and_pushes(guest, repositories):
    guest.sh("""git clone -q https://packages.test/app.git /app && cd /app &&
                git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m 'from git' &&
                git push -q origin HEAD:main""", timeout=60)
    assert subprocess.check_output(["git", "log", "--format=%s", "main"],
                                   cwd=repositories / "app.git") == b"from git\n"


def test_pip_installs(guest):
    assert guest.sh("""pip install -q --disable-pip-version-check --no-compile --target /pip \\
                           --index-url https://packages.test/simple kettle && cat /pip/kettle.py""",
                    timeout=90) == "from pip"


def test_npm_installs_from_a_scope_with_a_credential(guest, packages):
    assert guest.sh("""mkdir /npm && cd /npm && echo "//npm.test/:_authToken=$NPM" >.npmrc &&
                       npm install -s --no-audit --no-update-notifier --registry https://npm.test \\
                           @scope/kettle && cat node_modules/@scope/kettle/index.js""",
                    timeout=90) == "from npm"
    assert {request.headers["Authorization"] for request in packages.requests
            if request.headers["Host"] == "npm.test"} == {f"Bearer {SECRET}"}


def test_a_client_that_has_only_http2_works_with_passthrough(guest, grpc, authority):
    ca = authority.certificate.read_text()
    assert guest.exec("node", "-e", HTTP2_ONLY, "--", ca).text == "by HTTP/2"
    assert grpc.requests[0].headers["Version"] == "2"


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

"""What S3, R2 and GCS do that a quiet SeaweedFS does not. Every server here is on loopback."""

import filecmp
import itertools
import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_store import KEYS, S3, Gcs
from harness import Response, scaled
from harness.limits import limit
from store_fleet import Fleet, events
from store_relay import refusal

pytest_plugins = ["store_fleet"]


@pytest.fixture
def fleet_of(hosts, serve):
    """fleet_of(route) is a Fleet whose store is that route. Its `server` lists the requests."""
    def make(route, host="127.0.0.1", path="/bucket/p"):
        server = serve({"*": route})
        fleet = Fleet(hosts, f"http://{host}:{server.port}{path}", KEYS)
        fleet.server = server
        return fleet

    return make


def make_template(host, name="ready"):
    seed = host.boot()
    seed.command("snapshot create", name)
    seed.stop()


def move_and_destroy(fleet):
    fleet.start(fleet.a).stop()
    moved = fleet.start(fleet.b)
    assert events(fleet.b)[-1] == "resume"
    assert "is held by the host" in fleet.refused(fleet.a)
    moved.command("stop", "--destroy")


class Rotation:
    """Keys in a file, of which the relay takes only the newest."""

    def __init__(self, fleet):
        self.path, self.lock = fleet.a.folder / "keys.json", threading.Lock()
        self.supply = itertools.cycle(fleet.seaweed.all_keys[1:])
        self.renew()
        for host in fleet.a, fleet.b:
            del host.env["AWS_ACCESS_KEY_ID"], host.env["AWS_SECRET_ACCESS_KEY"]
        fleet.relay.gate = self.gate
        self.expired = 0

    def renew(self):
        with self.lock:
            self.key_id, secret = next(self.supply)
            draft = self.path.with_suffix(".new")
            draft.write_text(json.dumps(
                {"Version": 1, "AccessKeyId": self.key_id, "SecretAccessKey": secret}))
            draft.rename(self.path)

    def gate(self, headers):
        if f"Credential={self.key_id}/" not in headers["Authorization"]:
            self.expired += 1
            return refusal(400, "ExpiredToken", Message="The provided token has expired.")


def test_twenty_sessions_suspend_at_once_despite_store_errors_and_all_resume_elsewhere(fleet):
    keys, chance, faults, written = Rotation(fleet), random.Random(1), Counter(), {}
    sources = [{"file": str(keys.path)}, {"command": ["cat", str(keys.path)]}]
    specs = {f"s{n}": {"store": fleet.store | {"keys": sources[n % 2]}, "name": f"s{n}",
                       "from": "ready"} for n in range(20)}
    make_template(fleet.a)

    def fault(method, path):
        kind = chance.choices([None, 429, 503, "503 after acting"], [14, 2, 3, 1])[0]
        if method == "PUT" and time.monotonic() < written.get(path, 0) + 1:
            kind = 429  # R2 takes one write a second to an object.
        faults[kind] += 1
        if faults.total() % 60 == 0:
            keys.renew()
        if kind in (429, 503):
            return refusal(kind, "SlowDown")
        if method == "PUT":
            written[path] = time.monotonic()
        return kind and (lambda: refusal(503, "ServiceUnavailable"))

    def start(number, name):
        fleet.start(fleet.a, **specs[name]).command("budget", "--add", number)

    with ThreadPoolExecutor(len(specs)) as pool:
        list(pool.map(start, itertools.count(), specs))
        fleet.relay.fault = fault
        list(pool.map(lambda name: fleet.a("stop", name, timeout=120), specs))
        while_suspending = faults.copy() | Counter(expired=keys.expired)
        moved = list(pool.map(lambda name: fleet.start(fleet.b, **specs[name]), specs))

    assert all(while_suspending[kind] for kind in [429, 503, "503 after acting", "expired"])
    assert [session.inspect()["budget"]["total"] - 65536 for session in moved] == list(range(20))
    assert all(events(fleet.b, name)[-1] == "resume" for name in specs)


def test_sessions_that_suspend_at_once_send_their_template_once(fleet):
    make_template(fleet.a)
    sessions = [fleet.start(fleet.a, "--from", "ready", name=f"s{n}") for n in range(4)]
    all_found_it_missing, asked = threading.Barrier(len(sessions), timeout=scaled(20)), []

    def fault(method, path):
        if "/templates/" in path:
            asked.append(method)
            if len(asked) <= len(sessions):
                all_found_it_missing.wait()
                return refusal(404, "NoSuchKey")

    fleet.relay.fault = fault
    with ThreadPoolExecutor(len(sessions)) as pool:
        list(pool.map(lambda session: session.stop(), sessions))
    assert asked.count("PUT") == 1


@pytest.mark.parametrize("fault", [
    refusal(409, "ConditionalRequestConflict"), refusal(429, "TooManyRequests"),
    refusal(500, "InternalError"), refusal(400, "RequestTimeout"), "down", "lose answer",
    lambda: refusal(503, "SlowDown"), lambda: refusal(412, "PreconditionFailed")],
    ids=["409", "429", "500", "400", "cut", "cut after acting", "503 after acting",
         "412 after acting"])
def test_a_conditional_write_is_repeated_only_after_reading_the_head_again(fleet, fault):
    fleet.relay.spoil_once(fault, "PUT", "/head")
    session = fleet.start(fleet.a)
    on_head = [method for method, path, _ in fleet.relay.requests if path.endswith("/head")]
    acted = callable(fault) or fault == "lose answer"
    order = ["GET", "PUT", "GET"] if acted else ["GET", "PUT", "GET", "PUT"]
    # libcurl may itself repeat a request whose connection was cut.
    assert ([method for method, _ in itertools.groupby(on_head)] == order
            or fault == "down" and on_head[-2:] == ["PUT", "PUT"]), on_head
    fleet.relay.spoil_once(fault, "PUT", "/head")
    session.stop()
    fleet.start(fleet.b)
    assert events(fleet.b)[-1] == "resume"


def test_a_release_counts_although_another_host_moved_on_before_it_was_checked(fleet):
    def move_on():
        fleet.start(fleet.b).stop()
        return refusal(503, "SlowDown")

    session = fleet.start(fleet.a)
    fleet.relay.spoil_once(move_on, "PUT", "/head")
    session.command("suspend")
    session.command("resume")
    assert events(fleet.a).count("resume") == 2


def test_a_host_that_was_told_to_retry_does_not_take_what_another_took_meanwhile(fleet):
    def overtaken(method, path):
        if method == "PUT" and path.endswith("/head"):
            fleet.relay.mend()
            fleet.start(fleet.b)
            return refusal(409, "ConditionalRequestConflict")

    fleet.start(fleet.a).stop()
    fleet.relay.fault = overtaken
    assert "another host has just taken" in fleet.refused(fleet.a)


def test_a_store_that_stays_busy_is_given_up_on_with_its_own_words(fleet):
    fleet.store["timeout"] = "2s"
    fleet.relay.spoil(refusal(503, "SlowDown", {"Retry-After": 60}, Message="Slow&#10;down"))
    assert fleet.refused(fleet.a).endswith(r"HTTP 503 SlowDown (Slow\x0adown)")
    assert len(fleet.relay.requests) == 2


def test_the_servers_error_code_is_shown(fleet):
    url = fleet.store["url"]
    fleet.a.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
    assert "HTTP 403 SignatureDoesNotMatch" in fleet.refused(fleet.a)
    fleet.relay.spoil(refusal(404, "NoSuchBucket"))
    assert "HTTP 404 NoSuchBucket" in fleet.b(
        "run", "--from", "absent", "--spec", fleet.b.write_spec({"store": url}), status=125).error
    fleet.relay.spoil(refusal(400, "ExpiredToken"))
    assert "must come from store.keys" in fleet.refused(fleet.b)


def test_a_templates_name_and_the_probe_are_written_once(fleet):
    make_template(fleet.a)
    fleet.start(fleet.a, "--from", "ready").stop()
    fleet.relay.requests.clear()
    fleet.start(fleet.a).stop()
    fleet.a("snapshot", "upload", "ready", "--spec", fleet.a.write_spec(fleet.spec()))
    assert [path for method, path, _ in fleet.relay.requests
            if method == "PUT" and "/sessions/" not in path] == []
    assert [name for name in fleet.objects() if "/probes/" in name] == []


def test_a_name_goes_to_another_template_only_when_asked(fleet):
    def upload(host, *flags, **options):
        return host("snapshot", "upload", "ready", "--spec", host.write_spec(fleet.spec()), *flags,
                    **options)

    for host in fleet.a, fleet.b:
        make_template(host)
    upload(fleet.a)
    assert "another template named 'ready'" in upload(fleet.b, status=1).error
    upload(fleet.b, "--replace")
    fleet.a("snapshot", "rm", "ready")
    fleet.start(fleet.a, "--from", "ready")
    (ours,), (theirs,) = (host("snapshot", "ls", "--json").json() for host in [fleet.a, fleet.b])
    assert ours["id"] == theirs["id"]


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_a_server_that_ignores_a_condition_is_refused(fleet_of, header):
    store = S3(ignored=[header])
    fleet = fleet_of(store)
    assert f"ignores the condition of a write ({header})" in fleet.refused(fleet.a)
    assert store.objects == {}
    store.ignored = []
    fleet.start(fleet.a)


@pytest.mark.parametrize("denied, words", [(lambda request: request.query, "cannot list"),
                                           (lambda request: request.method == "DELETE",
                                            "cannot remove")], ids=["list", "remove"])
def test_keys_that_could_not_remove_a_session_are_refused(fleet_of, denied, words):
    store = S3()
    store.refuse = lambda request, region: denied(request) and refusal(403, "AccessDenied")
    fleet = fleet_of(store)
    error = fleet.refused(fleet.a)
    assert words in error and "HTTP 403 AccessDenied" in error


def test_a_template_is_fetched_with_keys_that_can_only_read(fleet):
    make_template(fleet.a)
    fleet.a("snapshot", "upload", "ready", "--spec", fleet.a.write_spec(fleet.spec()))
    fleet.relay.spoil(refusal(403, "AccessDenied"), "PUT")
    assert fleet.b.start("--from", "ready", spec={"store": fleet.store}).inspect()["template"]


def test_google_gets_its_own_conditions_and_signatures(fleet_of):
    store = Gcs()
    fleet = fleet_of(store)
    move_and_destroy(fleet)
    assert list(store.objects) == ["p/default/sessions/agent/head"]
    conditions = [request.headers["x-goog-if-generation-match"] for request in fleet.server.requests
                  if request.method == "PUT" and request.path.endswith("/head")]
    assert conditions[0] == "0" and len(set(conditions) - {None}) == len(conditions) == 4


@pytest.mark.parametrize("with_prefix", [True, False])
def test_a_virtual_hosted_bucket_is_emptied(fleet, with_prefix):
    fleet.store["url"] = f"http://fleet.s3.localhost:{fleet.relay.server_port}/"
    if with_prefix:
        fleet.store["url"] += fleet.prefix
    else:
        fleet.prefix = "default"
    move_and_destroy(fleet)
    assert fleet.session_objects() == ["agent/head"]
    fleet.a("tenant", "rm", "default")
    assert fleet.objects() == {}


@pytest.mark.parametrize("answer", [
    refusal(400, "AuthorizationHeaderMalformed", Region="eu-west-1"),
    Response(status=301, headers={"x-amz-bucket-region": "eu-west-1"})], ids=["400", "301"])
def test_requests_are_signed_for_the_region_that_the_server_names(fleet_of, answer):
    store = S3()
    store.refuse = lambda request, region: region != "eu-west-1" and answer
    move_and_destroy(fleet_of(store))


@pytest.mark.parametrize("host", ["s3.cloud.localhost", "s3.us-east-1.cloud.localhost",
                                  "s3-us-west-2.cloud.localhost"])
def test_a_redirect_leads_to_that_regions_host_in_the_same_domain_and_no_other(fleet_of, host):
    def redirect(request, region):
        if (request.headers["Host"].split(":")[0], region) != (regional, "eu-west-1"):
            elsewhere = f"elsewhere.localhost:{fleet.server.port}"
            return refusal(301, "PermanentRedirect", Endpoint=elsewhere, headers={
                "x-amz-bucket-region": "eu-west-1", "Location": f"http://{elsewhere}/"})

    regional, store = "s3.eu-west-1.cloud.localhost", S3()
    store.refuse = redirect
    fleet = fleet_of(store, host)
    move_and_destroy(fleet)
    assert {request.headers["Host"].split(":")[0] for request in fleet.server.requests} == {
        host, regional}


def test_keys_are_read_at_each_transfer_and_when_they_expire_in_one(fleet):
    keys = Rotation(fleet)
    fleet.store["keys"] = {"file": str(keys.path)}
    session = fleet.start(fleet.a)
    keys.renew()
    session.stop()
    assert keys.expired == 0
    fleet.relay.fault = lambda method, path: path.endswith("/manifest") and keys.renew()
    fleet.start(fleet.b)
    assert keys.expired == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_of_keys_may_be_saved_any_way_and_hold_a_token(fleet_of, encoding):
    fleet = fleet_of(S3())
    path = fleet.a.folder / "keys.json"
    path.write_text('{"AccessKeyId": "role",\r\n "SecretAccessKey": "secret",\r\n'
                    ' "SessionToken": "token"}\r\n', encoding)
    fleet.store["keys"] = {"file": path.name}
    fleet.start(fleet.a)
    assert {request.headers["x-amz-security-token"] for request in fleet.server.requests} == {
        "token"}


def test_keys_that_cannot_be_had_are_named_and_not_quoted(fleet_of):
    fleet = fleet_of(S3())
    fleet.store["keys"] = {"command": ["echo", "aws_secret_access_key = hush"]}
    error = fleet.refused(fleet.a)
    assert "store.keys: it is not the JSON object" in error and "hush" not in error
    assert fleet.server.requests == []


def test_a_large_file_travels_in_parts_that_are_repeated_alone_and_removed(fleet):
    part_size = limit("store/main.c:PART_SIZE")
    session = fleet.start(fleet.a, volumes=[{"name": "data", "path": "/data", "size": "16M"}])
    here, there = (host.home / "tenants/default/volumes/data" for host in [fleet.a, fleet.b])
    with here.open("r+b") as volume:
        volume.seek(32 << 20)
        volume.write(os.urandom(part_size + (3 << 20)))
    fleet.relay.spoil_once(refusal(500, "InternalError"), "PUT", ".1")
    session.command("stop", timeout=60)
    sizes = [size for _, path, size in fleet.relay.requests if "/volumes/" in path]
    assert len(sizes) == 3 and sizes[0] == sizes[1] < sizes[2] < part_size + (2 << 20)

    fleet.relay.spoil(refusal(404, "NoSuchKey"), "GET", ".1")
    assert "cut off at part 1" in fleet.refused(fleet.b) and not there.exists()
    fleet.relay.mend()
    fleet.start(fleet.b).command("stop", "--destroy")
    assert filecmp.cmp(here, there, shallow=False)
    assert fleet.session_objects() == ["agent/head"]

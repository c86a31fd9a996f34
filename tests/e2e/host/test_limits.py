"""At each limit of docs/limits.md a thing works, and one past it is refused with the cause. The
page service's limits are in test_page_limits.py and the gateway's in test_gateway_limits.py."""

import json
import os
import resource
import socket
import subprocess
import threading
from contextlib import suppress

import pytest
from gateway_rig import EVENT
from harness import Response, RpcClient, RpcError, scaled
from harness.channel import frame, receive
from harness.limits import limit
from harness.scripted_page import (ANSWERER_PORT, PAGE_REQUEST, PAGE_RESULT, ScriptedPage,
                                   result_frames)
from harness.standin import PAGE_PORT, StandIn
from harness.usage import memory_bytes

PRICE = {"schema": {"type": "int", "min": 0, "max": 99}, "question": "What is the price?"}


def trusting(**entry):
    return {"trust": [{"origin": "http://a", **entry}]}


def credentials(*names):
    return {"egress": ["a"],
            "credentials": [{"name": name, "host": "a", "env": "E", "header": "H"}
                            for name in names]}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def trust_of_size(size):
    entry = {"origin": "http://a", "untrusted": [], "labels": [], "trusted": ["a" * 2000] * 261}
    entry["trusted"].append("a" * (size - len(compact([entry])) - len(',""')))
    return {"trust": [entry]}


def egress_of_size(size):
    """Each space becomes %20, so the file itself is far smaller."""
    room = size - len(compact({"egress": [{"host": "a", "paths": ["/"]}]}))
    return {"egress": [{"host": "a", "paths": ["/" + " " * (room // 3) + "a" * (room % 3)]}]}


def names(count):
    return [f"n{number}" for number in range(count)]


SPECS = [
    ("DOCUMENT_MAX_SIZE", lambda n: "{}".ljust(n), "larger than"),
    ("names.h:NAME_SIZE - 1", lambda n: {"name": "a" * n}, "cannot name"),
    ("VMM_MAX_CPUS", lambda n: {"cpus": n}, "cpus"),
    ("VMM_MAX_MEMORY", lambda n: {"memory": n}, "memory"),
    ("VMM_MIN_MEMORY", lambda n: {"memory": 2 * limit("VMM_MIN_MEMORY") - n}, "memory"),
    ("SPEC_MAX_VOLUMES",
     lambda n: {"volumes": [{"name": name, "path": f"/{name}"} for name in names(n)]}, "volumes"),
    ("MAX_VOLUME_SIZE", lambda n: {"volumes": [{"name": "v", "path": "/v", "size": n}]}, "size"),
    ("MIN_VOLUME_SIZE", lambda n: {"volumes": [
        {"name": "v", "path": "/v", "size": 2 * limit("MIN_VOLUME_SIZE") - n}]}, "size"),
    ("SPEC_MAX_SESSIONS - 1", lambda n: {"max_forks": n}, "max_forks"),
    ("MAX_BUDGET_BITS", lambda n: {"budget_bits": n}, "budget_bits"),
    ("TRUST_MAX_ORIGINS", lambda n: {"trust": [{"origin": f"http://{name}"} for name in names(n)]},
     "origins"),
    ("TRUST_MAX_RULES", lambda n: trusting(untrusted=names(n)), "untrusted selectors"),
    ("TRUST_MAX_RULES", lambda n: trusting(trusted=names(n)), "trusted: more than"),
    ("TRUST_MAX_RULES", lambda n: trusting(labels=names(n)), "labels: more than"),
    ("TRUST_MAX_SIZE", trust_of_size, "rules exceed"),
    ("TRUST_MAX_LABEL", lambda n: trusting(labels=["a" * n]), "label"),
    ("SELECTOR_MAX_LENGTH", lambda n: trusting(trusted=["a" * n]), "longer than"),
    ("SELECTOR_MAX_DEPTH", lambda n: trusting(trusted=[":is(" * n + "a" + ")" * n]), "too deeply"),
    ("UPLOADS_MAX_COUNT", lambda n: {"uploads": names(n)}, "uploads"),
    ("EGRESS_MAX_ENTRIES", lambda n: {"egress": names(n)}, "entries"),
    ("EGRESS_MAX_ENTRIES", lambda n: {"read_only_allow": names(n)}, "entries"),
    ("EGRESS_MAX_ENTRIES", lambda n: credentials("A") | {"hold_cookies": names(n)}, "hold_cookies"),
    ("EGRESS_MAX_SIZE", egress_of_size, "exceed"),
    ("EGRESS_MAX_PORTS - 1", lambda n: {"egress": [f"a:{1 + port}" for port in range(n)]}, "ports"),
    ("HOST_NAME_SIZE - 1", lambda n: {"egress": [("a." * 120).ljust(n, "a")]}, "not a host name"),
    ("names.c:MAX_LABEL", lambda n: {"egress": ["a" * n + ".test"]}, "not a host name"),
    ("EGRESS_MAX_CREDENTIALS", lambda n: credentials(*names(n)), "entries"),
    ("CREDENTIAL_MAX_NAME", lambda n: credentials("A" * n), "at most"),
]


@pytest.mark.parametrize("name, make, cause", SPECS, ids=[row[0] for row in SPECS])
def test_a_spec(carrel, name, make, cause):
    def check(size, **options):
        spec, path = make(size), carrel.folder / "spec"
        path.write_text(spec if isinstance(spec, str) else json.dumps(spec))
        return carrel("spec", "check", path, **options)

    check(limit(name))
    assert cause in check(limit(name) + 1, status=2).error


def test_a_spec_nested_without_end_is_refused(carrel):
    assert "depth" in carrel("spec", "check", "-", input="[" * 1_000_000, status=2).error


@pytest.fixture(scope="module")
def host():
    with StandIn() as host:
        yield host


@pytest.fixture(scope="module")
def session(host):
    return host.boot(spec={"budget_bits": 10**9, "uploads": ["file"]})


@pytest.fixture
def control(host, session):
    host.listen(PAGE_PORT, ScriptedPage({"p": "$5"}))
    with session.control() as control:
        yield control


def asking(**changes):
    return "ask", PRICE | {"selector": "p"} | changes


def question_of_size(size):
    """A control character takes six bytes of JSON."""
    header = {"question": "", "schema": {"type": "enum", "options": [
        name.ljust(500, "\1") for name in names(175)]}}
    return asking(**header | {"question": "a" * (size - len(compact(header)) - 1)})


def command_of_size(size):
    usual = "/\0PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\0HOME=/root\0"
    return "exec", {"argv": ["a" * (size - 8 - len(usual + "LANG=C.UTF-8\0") - 1)]}


CALLS = [
    ("PAGE_MAX_TYPED_TEXT", lambda n: ("page.type", {"handle": 1, "text": "a" * n}), "longer"),
    ("PAGE_MAX_URL", lambda n: ("page.open", {"url": "http://a/".ljust(n, "a")}), "at most"),
    ("MAX_KEY_NAME", lambda n: ("page.press", {"key": "a" * n}), "no key"),
    ("MAX_SCROLL", lambda n: ("page.scroll", {"direction": "up", "amount": n}), "amount"),
    ("page/params.c:MAX_TIMEOUT_MS", lambda n: ("page.back", {"timeout": f"{n}ms"}), "timeout"),
    ("QMODEL_MAX_QUESTION", lambda n: asking(question="price".ljust(n)), "question"),
    ("MAX_TARGET", lambda n: ("ask", PRICE | {"each": "a" * n}), "each"),
    ("ASK_MAX_BATCH", lambda n: ("ask", {"batch": [asking()[1]] * n}), "batch"),
    ("SCHEMA_MAX_OPTIONS", lambda n: asking(schema={"type": "enum", "options": names(n)}), "enum"),
    ("SCHEMA_MAX_OPTION_LENGTH",
     lambda n: asking(schema={"type": "enum", "options": ["a" * n]}), "options"),
    ("question.c:MAX_HEADER", question_of_size, "as JSON"),
    ("SCHEMA_MAX_INTEGER", lambda n: asking(schema={"type": "int", "min": 0, "max": n}), "bounds"),
    ("LEDGER_MAX_BITS", lambda n: ("budget", {"add": n}), "add"),
    ("GUEST_MAX_STRINGS", lambda n: ("exec", {"argv": ["a"] * (n - 3)}), "arguments and variables"),
    ("GUEST_MAX_COMMAND", command_of_size, "arguments and variables"),
]


@pytest.mark.parametrize("name, make, cause", CALLS, ids=[row[0] for row in CALLS])
def test_a_call(control, name, make, cause):
    method, params = make(limit(name))
    control.call(method, **params)
    method, params = make(limit(name) + 1)
    with pytest.raises(RpcError, match=cause):
        control.call(method, **params)


def test_the_bounds_of_a_float(carrel):
    most = limit("DECIMAL_MAX_SCALED") // 10**9
    flags = ["reply", "--type", "float", "--decimals", 9, "--min", 0, "--max"]
    carrel(*flags, most, input="1")
    assert "bounds" in carrel(*flags, most + 1, input="1", status=2).error


def test_an_upload(host, control):
    (path := host.folder / "file").touch()
    os.truncate(path, limit("PAGE_MAX_UPLOAD"))
    assert control.call("page.upload", handle=1, name="file") == {"status": "ok"}
    os.truncate(path, limit("PAGE_MAX_UPLOAD") + 1)
    with pytest.raises(RpcError, match="at most"):
        control.call("page.upload", handle=1, name="file")


def regions(*texts):
    return lambda id: ScriptedPage({"r": list(texts)}).respond(id, {"verb": "regions",
                                                                    "label": "r"})


def regions_of_size(size):
    count, rest = divmod(size, limit("PAGE_MAX_REGION_TEXT"))
    return regions(*[" " * limit("PAGE_MAX_REGION_TEXT")] * count, " " * rest)


EACH = "ask", PRICE | {"each": "r"}
REPLIES = [
    ("PAGE_MAX_REGION_TEXT", EACH, lambda n: regions(" " * n)),
    ("PAGE_MAX_REGIONS", EACH, lambda n: regions(*[""] * n)),
    ("PAGE_MAX_REGIONS_TEXT", EACH, regions_of_size),
    ("PAGE_MAX_RESULT", ("page.back", {}),
     lambda n: lambda id: frame(PAGE_RESULT, id, b'{"status": "ok"}'.ljust(n))),
    ("PAGE_MAX_SCREENSHOT", ("page.screenshot", {}),
     lambda n: lambda id: result_frames(id, {"status": "ok"}, [b"iVBORw0KGgo".ljust(n, b"A")])),
    ("PAGE_MAX_VIEW_PARTS", ("page.view", {}),
     lambda n: lambda id: result_frames(id, {"status": "ok", "tab": 1, "parts": n, "nodes": []})),
]


@pytest.mark.parametrize("name, call, make", REPLIES, ids=[row[0] for row in REPLIES])
def test_a_reply_from_the_guest(host, name, call, make):
    def serve(connection):
        while message := receive(connection):
            if message.type == PAGE_REQUEST:
                connection.sendall(make(next(sizes))(message.id))

    sizes = iter([limit(name), limit(name) + 1])
    host.listen(PAGE_PORT, serve)
    with host.boot().agent() as agent:
        statuses = [agent.call(call[0], **call[1])["status"] for _ in range(2)]
        assert statuses == ["ok", "unavailable"]


def test_text_that_waits_for_the_answerer(host):
    def answer(connection):
        with connection.makefile("rb") as request:
            request.read()
        released.wait(scaled(30))
        connection.sendall(b"5")

    released, text = threading.Event(), " " * limit("PAGE_MAX_REGION_TEXT")
    host.listen(PAGE_PORT, ScriptedPage({"r": [text] * 128, "p": " "}))
    host.listen(ANSWERER_PORT, answer)
    with host.boot(spec={"qmodel": {"kind": "guest", "concurrency": 64}}).agent() as agent:
        filling = agent.send("ask", batch=[EACH[1]] * (limit("MODEL_REQUESTS_MAX_HELD") >> 23))
        assert agent.call("ask", **asking()[1]) == {"status": "unavailable"}
        released.set()
        assert {answer["status"] for each in agent.result(filling)["answers"]
                for answer in each["answers"]} == {"ok"}


def test_an_endpoints_key_and_response(host, serve):
    def status(key_size, response_size):
        reply = json.dumps({"choices": [{"message": {"content": "5"}}]}).ljust(response_size)
        model = serve({"*": Response(reply)})
        qmodel = {"kind": "openai", "url": f"http://127.0.0.1:{model.port}", "model": "m",
                  "key_env": "KEY"}
        with host.boot(spec={"qmodel": qmodel}, env={"KEY": "k" * key_size}).agent() as agent:
            return agent.call("ask", **asking()[1])["status"]

    host.listen(PAGE_PORT, ScriptedPage({"p": "$5"}))
    key, response = limit("helper.c:MAX_KEY"), limit("HTTP_MAX_RESPONSE")
    assert [status(key, response), status(key + 1, 0), status(1, response + 1)] == [
        "ok", "unavailable", "unavailable"]


def test_what_builtin_reads(host):
    digits = limit("NUMBER_MAX_DIGITS")
    host.listen(PAGE_PORT, ScriptedPage({"p": "$5", "a": "9" * digits, "b": "9" * (digits + 1)}))
    with host.boot().agent() as agent:
        assert [agent.call("ask", **asking(selector=selector, question="Number?")[1])["status"]
                for selector in "ab"] == ["invalid", "unknown"]
        words = "a " * (limit("INTENT_MAX_WORDS") - 1) + "price"
        assert agent.call("ask", **asking(question=words)[1])["value"] == 5
        with pytest.raises(RpcError, match="builtin"):
            agent.call("ask", **asking(question=f"a {words}")[1])


def test_a_secret(host):
    size = limit("SECRET_MAX_SIZE")
    host.boot(spec=credentials("A"), env={"E": "s" * size})
    refused = host("run", "--spec", host.write_spec(credentials("A")), env={"E": "s" * (size + 1)},
                   status=125)
    assert "longer than" in refused.error


def test_a_gateway_that_sends_events_and_reads_no_answer(host):
    event = frame(EVENT, id=1)
    most = limit("GATEWAY_MAX_UNREAD") // len(event)  # An answer is as long.
    os.mkfifo(flood := host.programs / "flood")
    host.replace_helper("carrel-gateway", f"/bin/cat {flood} >&3")
    spec = host.write_spec({"egress": [{"host": "shop.example", "ca_file": "/starts/it/at/once"}]})
    run = host.spawn("run", "--spec", spec, "--memory", "64M")
    with open(flood, "wb", buffering=0) as events:
        assert events.write(event * (most - 1000)) == len(event) * (most - 1000)
        assert memory_bytes(run.pid, "VmHWM") < 4 * limit("GATEWAY_MAX_UNREAD")
        with suppress(BrokenPipeError):
            events.write(event * (most // 4))
        assert run.wait(scaled(30)) == 125
    assert run.stderr.read().decode().endswith("carrel-gateway does not read its messages\n")


def test_a_tenants_settings(carrel):
    carrel("tenant", "create", "t", "--uid", 0)
    path, spec = carrel.home / "tenants/t/tenant.json", carrel.write_spec({"tenant": "t"})
    path.write_text(path.read_text().ljust(limit("MAX_SETTINGS_SIZE")))
    carrel("spec", "check", spec)
    path.write_text(path.read_text() + " ")
    assert "larger than" in carrel("spec", "check", spec, status=2).error


def test_the_listings_of_a_store_that_is_emptied(carrel, serve):
    def removal(*listings, status):
        left = iter(listings)
        store = serve({"*": lambda request: next(left) if request.method == "GET" else ""})
        ceiling = carrel.write_spec({"store": {"url": f"http://127.0.0.1:{store.port}/b/p"}})
        carrel("tenant", "rm", "t", "--local", status=None)
        carrel("tenant", "create", "t", "--uid", 0, "--ceiling", ceiling)
        return carrel("tenant", "rm", "t", status=status, timeout=120,
                      env={"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"})

    empty, one = "<List/>", "<List><Key>p/t/object</Key></List>"
    removal(empty.ljust(limit("MAX_LISTING")), status=0)
    assert "too long" in removal(empty.ljust(limit("MAX_LISTING") + 1), status=1).error
    removal(*[one] * (limit("MAX_LISTINGS") - 1), empty, status=0)
    assert b"still listed" in removal(*[one] * limit("MAX_LISTINGS"), empty, status=1).stderr


def test_a_line_and_a_batch(control):
    def answer_to(line):
        control.socket.sendall(line.encode() + b"\n")
        return control.read_message()

    call = {"jsonrpc": "2.0", "id": 1, "method": "budget"}
    calls = limit("RPC_MAX_PENDING")
    assert len(answer_to(json.dumps([call] * calls))) == calls
    assert "a batch holds" in answer_to(json.dumps([call] * (calls + 1)))["error"]["message"]
    assert "result" in answer_to(json.dumps(call).ljust(limit("RPC_MAX_LINE")))
    assert "longer" in answer_to(" " * (limit("RPC_MAX_LINE") + 1))["error"]["message"]


@pytest.mark.parametrize("name, which", [("MAX_CONTROL_CLIENTS", "control_socket"),
                                         ("MAX_AGENT_CLIENTS", "agent_socket")])
def test_connections_to_a_socket(host, name, which):
    path = host.boot().inspect()[which]
    *served, waiting = (RpcClient(path) for _ in range(limit(name) + 1))
    call = waiting.send("budget")
    assert all(client.call("budget") for client in served)
    waiting.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        waiting.socket.recv(1, socket.MSG_PEEK)
    waiting.socket.settimeout(scaled(10))
    for client in served:
        client.close()
    with waiting:
        assert waiting.result(call)


def test_a_tree_of_more_forks_than_the_usual_descriptors_is_audited(host):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (8, 1024))

    session = host.boot()
    session.fork(6)
    told = subprocess.run([host.program, "audit", session.id, "--tree", "--verify"], env=host.env,
                          preexec_fn=few_descriptors, capture_output=True)
    assert (told.returncode, len(told.stdout.splitlines())) == (0, 7), told.stderr

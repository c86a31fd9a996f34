"""The Python client, MCP, DevTools and the examples, against real sessions. Chromium is slow in the
lab, so each has one short story here, and its breadth in host/."""

import json
from xml.etree import ElementTree

import carrel as client
import pytest
import shop

from harness import WebServer, wait_until
from harness.devtools import DevTools
from harness.mcp import McpHost, handle_in
from harness.peers import EXAMPLES, aim_client, run_script

PRODUCT = f"{shop.ORIGIN}/electric/travel/mini/"
PRICE = {"question": "What is the price?", "schema": {"type": "float", "min": 0, "max": 999}}


@pytest.fixture(scope="module")
def store():
    routes = shop.PAGES | {"/order": lambda request: f"<h1>Ordered {request.form['quantity']}</h1>"}
    with WebServer(routes, "shop.example") as server:
        yield server


@pytest.fixture(scope="module")
def spec(shared_carrel, browser_template, store):
    return {"from": shared_carrel.add_template(browser_template), "egress": [store.egress()],
            "trust": shop.TRUST, "agent_forks": 1}


@pytest.fixture(scope="module")
def opened(shared_carrel, spec):
    return shared_carrel.start(spec=spec | {"disclosure": "open"})


def test_python_runs_commands_in_forks_and_across_a_suspend(carrel, base_template, monkeypatch,
                                                            tmp_path):
    aim_client(monkeypatch, carrel)
    (tmp_path / "in").write_bytes(bytes(range(256)))
    with client.run(from_=carrel.add_template(base_template)) as s:
        done = s.exec("sh", "-c", 'cat; echo "$A $PWD" >&2; exit 3', stdin="hi", env={"A": "a"},
                      cwd="/tmp")
        assert done == (3, "hi", "a /tmp\n", False, None)
        with pytest.raises(client.Error, match="absent"):
            s.exec(["absent"], check=True)
        assert s.exec("sleep", "100", timeout=0.1).status == 124
        assert s.exec("id", "-u", user="1000").stdout == "1000\n"
        s.copy_in(tmp_path / "in", "/tmp/file")
        with s.fork() as (fork,):
            fork.exec("rm", "/tmp/file", check=True)
        s.suspend()
        s.resume()
        s.copy_out("/tmp/file", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == bytes(range(256))
    assert s.inspect()["state"] == "suspended"
    s.destroy()
    assert carrel("ls", "--json").json() == []


def test_python_in_a_microvm_connects_by_a_vsock_port(carrel, session, monkeypatch):
    aim_client(monkeypatch, carrel)
    mapped = {"5000": session.inspect()["agent_socket"]}
    with client.run({"image": "clients", "vsock": mapped}) as planner:
        planner.copy_in(client.__path__[0], "/tmp")
        script = "import carrel; print(carrel.connect(5000).id); carrel.connect(5001)"
        done = planner.exec("python3", "-c", script, cwd="/tmp")
    assert done.stdout == f"{session}\n" and "Gone: no session is running at 5001" in done.stderr


def test_an_mcp_host_browses_and_asks_in_a_fork(shared_carrel, spec):
    with McpHost(shared_carrel, "2025-11-25", "--spec", shared_carrel.write_spec(spec)) as mcp:
        mcp.call("page_open", url=PRODUCT)
        outline = mcp.call("page_view")
        (fork,) = json.loads(mcp.call("fork", read_only=True))["ids"]
        region = handle_in(outline, "paragraph <masked: price>")
        assert json.loads(mcp.call("ask", **PRICE, region=region, session=fork))["value"] == 22.5
    assert "<masked: review>" in outline and "AI agents" not in mcp.heard
    assert fork not in shared_carrel("ls").text


@pytest.mark.slow
def test_the_beam_search_example_draws_its_forks(shared_carrel, spec, tmp_path):
    done = run_script(shared_carrel, EXAMPLES / "beam_search.py", shared_carrel.write_spec(spec),
                      f"{shop.ORIGIN}/electric/", tmp_path / "tree.svg", "--width=1", "--depth=2",
                      "--branches=2")
    assert done.stdout == "'Travel' > 'Mini' 22.50\n"
    boxes = [(group.get("class"), *(text.text for text in group.findall("{*}text")))
             for group in ElementTree.parse(tmp_path / "tree.svg").findall("{*}g")
             if "fork" in group.get("class")]
    assert [box[:3] for box in boxes] == [
        ("fork best", "Start", None), ("fork pruned", "Glass", "42.00"),
        ("fork best", "Travel", "27.00"), ("fork pruned", "Foldable", "24.00"),
        ("fork best", "Mini", "22.50")]
    assert all(1 < float(box[3].removesuffix(" MiB")) < 1024 for box in boxes)


@pytest.mark.slow
def test_the_playwright_example_drives_a_session_and_its_fork(shared_carrel, opened, store):
    done = run_script(shared_carrel, EXAMPLES / "playwright.cjs", opened)
    assert done.stdout.splitlines() == ['the fork starts with "2"', 'the fork sees "Ordered 3"',
                                        'its parent still has "2"']
    assert [request.form for request in store.requests if request.body] == [{"quantity": "3"}]


def test_devtools_reaches_no_host_file_and_no_other_server(opened, serve, tmp_path):
    other = serve({"*": "hello"}, "other.test")
    (tmp_path / "secret.txt").write_text("the host's")
    with DevTools(opened.command("cdp").text) as devtools:
        page = devtools.attach()
        for url in (f"file://{tmp_path}/secret.txt", f"http://127.0.0.1:{other.port}/",
                    other.origin):
            assert devtools.call("Page.navigate", page, url=url)["errorText"], url
    wait_until(lambda: "egress.denied" in opened.command("audit").text)
    assert other.requests == []

"""The Python client, with the real supervisor. Its questions go to a scripted page."""

import asyncio
import datetime
import enum
import inspect
import json
import os
import re
import shutil
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import carrel as client
import pytest

from harness import CHECKOUT, scaled, wait_until
from harness.limits import limit
from harness.peers import aim_client, environment
from harness.scripted_page import ANSWERER_PORT, ScriptedPage, answerer
from harness.standin import PAGE_PORT, StandIn

SMALL = {"image": "base", "memory": "64M"}
REGIONS = {".price": "Only $1,299.50", ".stock": "0 left", ".date": "Due 3 March 2027",
           ".state": "It is in stock", ".vague": "Ask us", 7: "4 out of 5",
           ".twice": {"status": "ambiguous"}, "stars": ["1 out of 5", "no idea", "5 out of 5"]}
STARS = {"question": "How many stars?", "kind": int, "min": 0, "max": 5}


class Stock(enum.Enum):
    IN = "in_stock"
    SOLD_OUT = 2


@pytest.fixture
def host(monkeypatch):
    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, ScriptedPage(REGIONS))
        aim_client(monkeypatch, carrel)
        yield carrel


@pytest.fixture
def s(host):
    with client.run(SMALL | {"agent_forks": 4}) as session:
        yield session


def states(host, *flags):
    return {item["id"]: item["state"] for item in host("ls", "--json", *flags).json()}


def test_each_kind_of_answer_has_its_python_type(s):
    answers = [
        s.ask("What is the price?", float, min=0, max=9999, decimals=1, selector=".price"),
        s.ask(**STARS, region=7),
        s.ask('Does it contain "refund"?', bool, selector=".state"),
        s.ask("When?", datetime.date, min=datetime.date(2027, 1, 1), selector=".date"),
        s.ask("Which?", ["In stock", "Sold out"], selector=".state"),
        s.ask("Which?", Stock, selector=".state"),
    ]
    expected = [1299.5, 4, False, datetime.date(2027, 3, 3), "In stock", Stock.IN]
    assert [(type(answer.value), answer.value) for answer in answers] == [
        (type(value), value) for value in expected]


def test_an_ok_answer_stands_for_its_value(s):
    none_left = s.ask("How many are left?", int, min=0, max=9, selector=".stock")
    assert none_left.ok and not none_left and none_left == 0 and none_left != 1
    assert (int(none_left), float(none_left), none_left.value_or(9)) == (0, 0.0, 0)


@pytest.mark.parametrize("selector, status", [(".vague", "unknown"), (".price", "unknown"),
                                              (".twice", "ambiguous"), (".none", "no_match")])
def test_any_other_answer_cannot_pass_for_false_or_zero(s, selector, status):
    answer = s.ask(**STARS, selector=selector)
    assert (answer.ok, answer.status, answer.value_or("none")) == (False, status, "none")
    for use in ("answer.value", "bool(answer)", "not answer", "answer or 0", "any([answer])",
                "int(answer)", "float(answer)", "answer == False", "0 == answer", "answer != True",
                "answer in (0, False)", "answer == answer", "'%d' % answer", "[0].count(answer)"):
        with pytest.raises(client.NoAnswer, match=status):
            eval(use)
    for use in ("answer < 1", "sum([answer])", "{0: 1}.get(answer)", "[1][answer]",
                "json.dumps(answer)", "f'{answer:d}'"):
        with pytest.raises(TypeError):
            eval(use)
    assert status in f"{answer}"


def test_each_and_batches_keep_their_order(s):
    stars = s.ask_each(**STARS, label="stars")
    assert [(answer.region, answer.value_or(None)) for answer in stars] == [
        (100, 1), (101, None), (102, 5)]
    with pytest.raises(client.NoAnswer, match="no_match"):
        s.ask_each(**STARS, label="other")

    day = client.Question("When?", datetime.date, selector=".date")
    each, missing = client.Each(**STARS, label="stars"), client.Each(**STARS, label="other")
    answers = s.ask_all(each, missing, day)
    assert answers[day].value.year == 2027 and answers[each][2] == 5 and len(answers) == 3
    with pytest.raises(client.NoAnswer):
        answers[missing]
    first, second = s.ask_all(day, client.Question(**STARS, region=7))
    assert (first.value.day, second.value) == (3, 4)
    assert list(s.ask_all()) == []


def test_a_bad_question_is_refused_and_costs_nothing(s):
    for kind, options, complaint in [
            (str, {}, "list of options"), ("yes", {}, "list of options"), (int, {}, "min"),
            (datetime.datetime, {}, "datetime.date"), (float, {"min": 0, "max": 1e999}, "range"),
            (int, {"min": 0, "max": 5, "region": 7}, "exactly one"), (["a", "A"], {}, "case")]:
        with pytest.raises(client.BadRequest, match=complaint):
            s.ask("What is the price?", kind, selector=".price", **options)
    with pytest.raises(client.BadRequest, match="8 MiB"):
        s.ask("?" * (9 << 20), bool, region=7)
    assert s.budget().spent == 0
    assert s.add_budget(8).total == 65544


def test_leaving_with_ends_the_tree_even_after_an_exception(host):
    with pytest.raises(KeyError), client.run(**SMALL, name="top") as s:
        (fork,) = s.fork()
        assert states(host) == {"top": "running", fork.id: "running"}
        raise KeyError
    assert states(host) == {} and host.processes() == []
    with pytest.raises(client.Gone):
        fork.budget()


def test_a_session_outlives_its_thread_but_not_its_process(host):
    with ThreadPoolExecutor(1) as pool:
        s = pool.submit(client.run, SMALL).result()
    with s:
        assert s.ask(**STARS, region=7) == 4
    script = f"import carrel; print(carrel.run({SMALL}, name='orphan').id, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], env=environment(host),
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline() == b"orphan\n"
        owner.send_signal(signal.SIGKILL)
    wait_until(lambda: not host.processes(), "the supervisor has ended")
    assert not (host.home / "tenants/default/sessions/orphan").exists()


def test_a_fork_of_the_python_process_does_not_hold_up_the_end(host):
    script = f"""
import carrel, os, sys
with carrel.run({SMALL}):
    if os.fork() == 0:
        sys.stdin.read()
        os._exit(0)"""
    with subprocess.Popen([sys.executable, "-c", script], env=environment(host),
                          stdin=subprocess.PIPE) as owner:
        assert owner.wait(scaled(20)) == 0
    assert states(host) == {}


def test_a_detached_or_attached_session_stays(host):
    with client.run(SMALL, detach=True) as s, client.attach(s.id) as again:
        assert again.control_socket == s.inspect()["control_socket"]
    assert states(host) == {s.id: "running"}
    again.suspend()
    with pytest.raises(client.Gone, match="suspended"):
        client.attach(s.id)
    again.resume()
    again.close()
    assert states(host) == {s.id: "running"}
    again.destroy()
    with pytest.raises(client.Error, match="there is no session"):
        client.attach(s.id)


def test_a_spec_file_chooses_the_tenant_and_a_bad_one_is_named(host, monkeypatch):
    host("tenant", "create", "acme", "--uid", 0)
    with client.run(host.write_spec(SMALL | {"tenant": "acme"})) as s:
        assert s.tenant == "acme" and states(host, "--tenant", "acme") == {s.id: "running"}
    with pytest.raises(client.Error, match="unknown key 'memroy'.*memory"):
        client.run({"memroy": "64M"})
    with pytest.raises(client.Error, match="absent"):
        client.run(from_="absent")
    monkeypatch.setenv("CARREL", str(host.folder / "nothing"))
    with pytest.raises(client.Error, match="install Carrel"):
        client.run()


def test_forks_end_with_their_block_unless_promoted(host, s):
    with s.fork(writable=True) as (writer,):
        assert not writer.about().read_only
    with s.fork(3) as forks:
        assert all(fork.about().read_only for fork in forks)
        assert forks[1].promote(keep_siblings=True) == []
        forks[2].stop()
    assert set(states(host)) == {s.id, forks[1].id} and not forks[1].about().read_only


def test_sleep_and_snapshots(host):
    with client.run(SMALL) as s:
        s.snapshot("first")
        s.rollback("first")
        s.pause()
        assert s.inspect()["state"] == "paused"
        s.resume()
        (fork,) = s.fork()
        for session in (fork, s):
            session.suspend()
            assert session.inspect()["state"] == "suspended"
            session.resume()
            assert session.ask(**STARS, region=7) == 4
    assert states(host) == {s.id: "suspended", fork.id: "suspended"} and host.processes() == []
    s.destroy()
    fork.destroy()
    with client.run({"from": "first", "on_exit": "suspend"}) as kept:
        pass
    with client.run(resume=kept.id) as again:
        assert again.budget().spent == 0
    assert states(host) == {kept.id: "suspended"}


def test_closing_a_kept_session_that_cannot_be_suspended_fails_and_leaves_it_running(host):
    kept = client.run(SMALL | {"on_exit": "suspend"})
    sessions = host.home / "tenants/default/sessions"
    vmm = kept.inspect()["vmm_pid"]
    usual = resource.prlimit(vmm, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    with pytest.raises(client.Error, match="cannot suspend"):
        kept.close()
    assert states(host) == {kept.id: "running"} and not list(sessions.glob("*/memory-*"))
    resource.prlimit(vmm, resource.RLIMIT_FSIZE, usual)
    kept.close()
    assert states(host) == {kept.id: "suspended"} and host.processes() == []


def test_an_agent_needs_only_its_socket_however_long_the_path(host, s, monkeypatch, tmp_path):
    path = tmp_path / ("deep" * 40) / "agent.sock"
    path.parent.mkdir()
    path.symlink_to(s.agent_socket)
    monkeypatch.delenv("CARREL")
    monkeypatch.delenv("CARREL_HOME")
    with client.connect(path) as agent:
        assert agent.id == s.id and not hasattr(agent, "exec")
        assert agent.about() == (s.id, "masked", False, 4, "builtin", False, [], [], False)
        first, second = agent.fork(2, read_only=True)
        assert second.ask(**STARS, region=7) == 4
        assert second.promote() == [first.id]
        with pytest.raises(client.Gone):
            first.budget()
        with pytest.raises(client.Error, match="agent_forks, which is 4"):
            agent.fork(4)
        with pytest.raises(client.Error, match="no method 'reveal'"):
            agent.call("reveal", handle=7)
    with pytest.raises(client.Gone):
        client.connect(tmp_path / "absent")


def test_threads_and_tasks_have_their_calls_under_way_together(host):
    together = threading.Barrier(4, timeout=scaled(10))
    host.listen(ANSWERER_PORT, answerer(lambda *_: str(together.wait()).encode()))
    spec = SMALL | {"qmodel": {"kind": "guest"}}

    async def gather():
        async with client.aio.run(spec) as s, await s.fork(4) as forks:
            answers = await asyncio.gather(*(fork.ask(**STARS, region=7) for fork in forks))
            assert len(await asyncio.gather(*(s.agent().budget() for _ in range(400)))) == 400
        return answers

    with client.run(spec) as s, ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: s.ask(**STARS, region=7).value, range(4))) == [0, 1, 2, 3]
    assert sorted(answer.value for answer in asyncio.run(gather())) == [0, 1, 2, 3]
    assert host.processes() == []


def test_cancelling_leaves_no_process_and_no_descriptor(host):
    async def cancel_after(turns):
        opening = asyncio.create_task(client.aio.run(SMALL))
        await asyncio.sleep(turns)
        opening.cancel()
        (outcome,) = await asyncio.gather(opening, return_exceptions=True)
        if not isinstance(outcome, asyncio.CancelledError):
            await outcome.close()

    before = len(os.listdir("/proc/self/fd"))
    for seconds in (0, 0.005, 0.03):
        asyncio.run(cancel_after(seconds))
        assert host.processes() == []
    assert len(os.listdir("/proc/self/fd")) == before


def test_cancelling_exec_kills_its_command(host):
    mark = host.folder / "pid"

    async def start_and_cancel():
        async with client.aio.run(SMALL) as s:
            running = asyncio.create_task(s.exec("sh", "-c", f"echo $$ >{mark}; exec sleep 100"))
            pid = await asyncio.to_thread(wait_until, lambda: mark.exists() and mark.read_text())
            running.cancel()
            await asyncio.to_thread(wait_until, lambda: not os.path.exists(f"/proc/{int(pid)}"))
            return await s.exec(["echo", "still here"])

    host.start_jobs()
    assert asyncio.run(start_and_cancel()).stdout == "still here\n"


def test_output_is_cut_short_only_on_request(host):
    host.start_jobs()
    flood = f"yes | head -c {limit('JOB_MAX_CAPTURE') + 1}"
    with client.run(SMALL) as s:
        with pytest.raises(client.Error, match="more than a result holds"):
            s.exec("sh", "-c", flood)
        assert s.exec("sh", "-c", flood, truncate=True).truncated


def test_the_blocking_client_works_inside_an_event_loop(s):
    async def as_in_a_notebook():
        return s.ask(**STARS, region=7)

    assert asyncio.run(as_in_a_notebook()) == 4


@pytest.mark.parametrize("name", ["Page", "Agent", "Session", "Forks", "Tenant"])
def test_both_clients_have_the_same_methods(name):
    def methods(kind):
        return {name: list(inspect.signature(method).parameters.values()) for name, method
                in inspect.getmembers(kind, inspect.isfunction) if not name.startswith("_")}

    assert methods(getattr(client, name)) == methods(getattr(client.aio, name))


USE = """
import datetime, enum, carrel
class Size(enum.Enum):
    BIG = 1
with carrel.run({}) as s, s.fork(2) as forks:
    reveal_type(forks[0].ask("", int, min=0, max=5, region=1).value)  # int
    reveal_type(s.ask("", bool, region=1).value_or(None))  # Union[bool, None]
    reveal_type(s.ask("", datetime.date, region=1).value)  # date
    reveal_type(s.agent().ask("", Size, region=1).value)  # Size
    reveal_type(s.ask("", ["a"], region=1).value)  # str
    reveal_type(s.ask_each("", float, label="a")[0].value)  # float
    asked = carrel.Question("", bool, region=1)
    reveal_type(s.ask_all(asked)[asked].value)  # bool
    reveal_type(forks[0].exec("ls").status)  # int
    s.page.open(1)  # arg-type
    s.agent().exec("ls")  # attr-defined
    count: int = s.ask("", int, region=1)  # assignment
reveal_type(carrel.Tenant().snapshots()[0].memory)  # Union[int, None]
async def main() -> None:
    reveal_type((await carrel.aio.Tenant().audit("a"))[0].seq)  # int
    async with carrel.aio.run() as s, await s.fork() as forks:
        reveal_type((await forks[0].ask("", float, region=1)).value)  # float
        reveal_type((await forks[0].exec("ls")).stdout)  # str
"""


def test_pip_installs_it_offline_and_mypy_knows_each_type(host, tmp_path):
    def run(*command, **options):
        return subprocess.run([*command], cwd=tmp_path, env=host.env, capture_output=True,
                              text=True, timeout=scaled(120), **options).stdout

    shutil.copytree(CHECKOUT / "tools/python", tmp_path / "source")
    run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", "env", check=True)
    python = tmp_path / "env/bin/python"
    run(python, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-compile",
        "./source", check=True)
    version = run(python, "-c", "import importlib.metadata as m; print(m.version('carrel'))")
    assert f"carrel {version.strip()}" == host("--version").text
    hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    socket = host.boot().inspect()["agent_socket"]
    assert '"result": {}' in run(python, "-m", "carrel.mcp", "--socket", socket, input=hello)

    (tmp_path / "use.py").write_text(USE)
    said = run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "use.py")
    found = re.findall(r'(?m)^use.py:\d+: (?:note: Revealed type is "(.*)"|error: .*\[(.*)\])$',
                       re.sub(r"\b(builtins|datetime|use)\.(?!py)", "", said))
    assert ["".join(pair) for pair in found] == re.findall(r"  # (.*)", USE), said


def test_each_page_verb_of_the_command_is_a_method_of_both_clients(carrel):
    verbs = set(carrel("complete", "--", "page", "ID", "").text.split())
    assert "hover" in verbs
    for page in client.Page, client.aio.Page:
        assert {name for name in vars(page) if not name.startswith("_")} == verbs

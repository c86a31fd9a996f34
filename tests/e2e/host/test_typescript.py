"""The TypeScript client as npm installs it, with the real supervisor."""

import inspect
import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import carrel as python_client
import pytest
import shop
from support.common import BUILD
from test_client_pages import ROUTES, SECRET, is_masked, posted
from test_python import REGIONS, SMALL, states

from harness import CHECKOUT, WebServer, scaled, wait_until
from harness.limits import limit
from harness.peers import NODE, environment
from harness.planner import resolver_rules
from harness.scripted_login import Browser
from harness.scripted_page import ScriptedPage, result_frames
from harness.standin import PAGE_PORT, StandIn

SOURCE = CHECKOUT / "tools/typescript"
PRELUDE = f"""
import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as carrel from "carrel";
const SMALL = {json.dumps(SMALL)};
const STARS = ["How many stars?", {{type: "int", min: 0, max: 5}}];
const given = JSON.parse(process.argv[1]);
const same = assert.deepEqual;
const fails = (promise, name, message) => assert.rejects(promise, {{name, message}});
const say = value => console.log(JSON.stringify(value));
"""


def succeed(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, timeout=scaled(300))
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Project:
    """A user's folder. npm is offline, and has what tools/setup downloaded."""

    def __init__(self, folder, downloads):
        self.folder = folder
        (folder / "package.json").write_text('{"type": "module"}')
        self.env = os.environ | {
            "PATH": f"{Path(NODE).parent}:{os.environ['PATH']}", "npm_config_offline": "true",
            "npm_config_cache": str(downloads), "npm_config_update_notifier": "false"}

    def npm(self, *words):
        return succeed("npm", *words, "--no-audit", "--no-fund", cwd=self.folder, env=self.env)

    def compile(self, name, source, *flags):
        (self.folder / name).write_text(source)
        succeed(NODE, BUILD / "node_modules/typescript/bin/tsc", "--strict", "--target", "es2022",
                "--module", "nodenext", "--skipDefaultLibCheck", *flags, name, cwd=self.folder)

    def command(self, script, **given):
        return [NODE, "--input-type=module", "--eval", PRELUDE + script,
                json.dumps(given, default=str)]

    def run(self, host, script, **given):
        """What the script said."""
        said = succeed(*self.command(script, **given), cwd=self.folder, env=environment(host))
        return [json.loads(line) for line in said.splitlines()]


@pytest.fixture(scope="module")
def new_project(tmp_path_factory):
    """Gives a Project, with a fresh checkout of the client in its `source`."""
    downloads = shutil.copytree((BUILD / "node_modules").resolve().with_name("downloads"),
                                tmp_path_factory.mktemp("npm") / "downloads")

    def make():
        project = Project(tmp_path_factory.mktemp("project"), downloads)
        project.source = shutil.copytree(SOURCE, tmp_path_factory.mktemp("checkout") / "a client",
                                         ignore=shutil.ignore_patterns("dist", "node_modules"))
        return project

    return make


@pytest.fixture(scope="module")
def project(new_project):
    """With the client from a tarball, whose checkout is gone."""
    project = new_project()
    tarball = project.npm("pack", project.source).splitlines()[-1]
    shutil.rmtree(project.source)
    project.npm("install", "--ignore-scripts", f"./{tarball}")
    return project


@pytest.fixture
def host():
    with StandIn() as carrel:
        carrel.listen(PAGE_PORT, ScriptedPage(REGIONS))
        yield carrel


@pytest.fixture(scope="module")
def browser():
    with WebServer(ROUTES) as site, WebServer(shop.PAGES, "shop.example") as store, \
            StandIn() as carrel:
        carrel.start_page(resolver_rules(site, store))
        yield carrel, site


def test_npm_installs_it_from_a_checkout(new_project, host):
    project = new_project()
    project.npm("install", "--omit=dev", project.source)
    session = host.boot()
    assert project.run(host, "say((await carrel.sessions()).map(row => row.id))") == [[session.id]]


def test_the_tarball_has_carrels_version_and_brings_nothing_else(project, carrel):
    installed = project.folder / "node_modules"
    assert [path.name for path in installed.glob("[!.]*")] == ["carrel"]
    version = json.loads((installed / "carrel/package.json").read_text())["version"]
    assert f"carrel {version}" == carrel("--version").text
    assert "://" not in (SOURCE / "package-lock.json").read_text()


def test_an_answer_has_a_value_only_if_it_is_ok(project, host):
    project.run(host, """
    const s = await carrel.run(SMALL);
    const answers = await s.askAll([
        {question: "What is the price?", schema: {type: "float", min: 0, max: 9999},
         target: ".price"},
        {question: "How many are left?", schema: {type: "int", min: 0, max: 9}, target: ".stock"},
        {question: 'Does it contain "refund"?', schema: {type: "bool"}, target: ".state"},
        {question: "When?", schema: {type: "date"}, target: ".date"},
        {question: "Which?", schema: {type: "enum", options: ["In stock", "Sold out"]},
         target: ".state"},
        {question: STARS[0], schema: STARS[1], target: {handle: 7}}]);
    same(answers.map(answer => answer.value), [1299.5, 0, false, "2027-03-03", "In stock", 4]);
    same([answers[1].valueOr(9), answers[2].valueOrThrow(), +answers[5]], [0, false, 4]);

    for (const [target, status] of [[".vague", "unknown"], [".twice", "ambiguous"],
                                    [".none", "no_match"]]) {
        const answer = await s.ask(...STARS, target);
        same([answer.ok, answer.status, answer.valueOr("none")], [false, status, "none"]);
        same(JSON.parse(JSON.stringify(answer)), {ok: false, status});
        for (const use of ["answer.value", "!answer.value", "answer.value ?? 0", "+answer",
                           "Number(answer)", "answer == false", "answer == 0", "answer < 1",
                           "answer | 0", "0 + answer", "`${answer}`", "answer.valueOrThrow()"])
            assert.throws(() => eval(use), {name: "NoAnswer", status}, use);
    }

    same((await s.askEach(...STARS, "stars")).map(each => [each.region, each.valueOr(null)]),
         [[100, 1], [101, null], [102, 5]]);
    await fails(s.askEach(...STARS, "other"), "NoAnswer", /no_match/);
    const [stars, missing] = await s.askAll(
        ["stars", "other"].map(label => ({question: STARS[0], schema: STARS[1], label})));
    same([stars.value[2].value, missing.status, await s.askAll([])], [5, "no_match", []]);
    await s.close();""")


def test_a_list_that_is_partly_drawn_cannot_pass_for_the_whole(project, host):
    page = ScriptedPage({})
    found = {"status": "ok", "partial": True, "regions": [{"handle": 5, "status": "ok"}]}
    page.respond = lambda id, _: result_frames(id, found, [b"3 out of 5"])
    host.listen(PAGE_PORT, page)
    project.run(host, """
    const s = await carrel.run(SMALL);
    const error = await s.askEach(...STARS, "stars").catch(error => error);
    same([error.name, error.answers.map(Number)], ["PartialList", [3]]);
    const [list] = await s.askAll([{question: STARS[0], schema: STARS[1], label: "stars"}]);
    same([list.ok, list.status], [false, "partial"]);
    await s.close();""")


def test_a_bad_request_is_named_and_costs_nothing(project, host):
    project.run(host, """
    await fails(carrel.run({memroy: "64M"}), "CarrelError", /^.*unknown key 'memroy'.*memory.*$/);
    await fails(carrel.run(undefined, {from: "--help"}), "CarrelError", /'--help'/);
    await fails(carrel.run(SMALL, {name: "a\\0"}), "BadRequest", /NUL/);
    await fails(carrel.attach("--help"), "CarrelError", /'--help'/);
    await fails(carrel.sessions({tenant: "-x"}), "BadRequest", /'-x'/);
    const s = await carrel.run(SMALL);
    await fails(s.ask("Price?", {type: "int"}, 7), "BadRequest", /min/);
    await fails(s.ask("Price?", {type: "int", min: 0, max: NaN}, 7), "BadRequest", /'max' is NaN/);
    await fails(s.ask(...STARS, {handle: undefined}), "BadRequest", /no handle/);
    await fails(s.page.view({chnaged: true}), "BadRequest", /chnaged/);
    await fails(s.fork(1, {readonly: true}), "BadRequest", /readonly/);
    await fails(s.call("x", {y: "?".repeat(given.line)}), "BadRequest", /8 MiB/);
    await fails(s.call("x", {y: "?".repeat(given.line - 99)}), "CarrelError", /no method 'x'/);
    same([(await s.budget()).spent, (await s.addBudget(8)).total], [0, 65544]);
    await s.close();
    process.env.CARREL += "-absent";
    await fails(carrel.run(SMALL), "CarrelError", /install Carrel/);
    await fails(carrel.sessions(), "CarrelError", /install Carrel/);""", line=limit("RPC_MAX_LINE"))
    assert host.processes() == []


@pytest.mark.parametrize("ending", [
    "await s.close(); await fails(fork.budget(), 'Gone', /no session/)", "",
    "process.kill(process.pid, 'SIGKILL')"])
def test_a_tree_ends_when_it_is_closed_or_node_ends(project, host, ending):
    script = f"const s = await carrel.run(SMALL); const [fork] = await s.fork(); {ending}; "
    done = subprocess.run(project.command(script), cwd=project.folder, env=environment(host),
                          timeout=scaled(60))
    assert done.returncode == (-9 if "KILL" in ending else 0)
    wait_until(lambda: not host.processes(), "the supervisor has ended")
    logs = list(host.home.glob("tenants/default/audit/*.jsonl"))
    assert [json.loads(log.read_text().splitlines()[-1])["event"] for log in logs] == ["end"] * 2


def test_a_tree_ends_with_the_worker_that_started_it(project, host):
    project.run(host, """
    const {Worker} = await import("node:worker_threads");
    const script = `import("carrel").then(({run}) => run(${JSON.stringify(SMALL)}, {name: "a"}))`;
    await (await import("node:events")).once(new Worker(script, {eval: true}), "exit");
    while ((await carrel.sessions()).length > 0);""")
    assert host("audit", "a", "--verify", "--json").json()["state"] == "ended"


def test_a_fork_is_promoted_alone_and_its_ancestors_are_listed(project, host):
    project.run(host, """
    const s = await carrel.run(given.spec);
    const [first] = await s.fork();
    const [second] = await first.fork();
    const [third] = await second.fork();
    await first.stop();
    const all = await carrel.sessions({all: true});
    same(all.map(row => row.id), [s.id, first.id, second.id, third.id]);
    same(await third.promote({only: true}), [second.id]);
    await s.close();""", spec=host.write_spec(SMALL))


def test_a_detached_session_and_a_promoted_fork_stay(project, host):
    host("tenant", "create", "acme", "--uid", 0)
    (ids,) = project.run(host, """
    const s = await carrel.run(given.spec, {detach: true, allow: ["a.example", "b.example"]});
    const writers = await s.fork(1, {writable: true, paused: true});
    same((await writers[0].inspect()).state, "paused");
    same((await writers[0].about()).read_only, false);
    await writers[Symbol.asyncDispose]();
    const forks = await s.fork(3);
    same(await forks[1].promote({keepSiblings: true}), []);
    await forks[2].stop();
    await forks.close();
    await s.close();
    const again = await carrel.attach(forks[1].id, {tenant: "acme"});
    await again.suspend();
    await fails(carrel.attach(again.id, {tenant: "acme"}), "Gone", /suspended/);
    await again.resume();
    await again.close();
    say([s.id, again.id]);""", spec=host.write_spec(SMALL | {"tenant": "acme"}))
    assert states(host, "--tenant", "acme") == dict.fromkeys(ids, "running")


def test_a_login_is_saved(project, host):
    browser = Browser(host)
    project.run(host, """
    for (const replace of [false, true]) {
        const s = await carrel.run({...SMALL, egress: ["site.test"]});
        await s.saveLogin("ann", {replace});
        await s.close();
    }""")
    host.boot(spec={"egress": ["site.test"], "login": "ann"})
    assert browser.values == ["first"]


def test_sleep_and_snapshots(project, host):
    project.run(host, """
    const s = await carrel.run(SMALL, {name: "top"});
    await s.snapshot("first", {flat: true});
    await s.rollback("first");
    await s.pause();
    same((await s.inspect()).state, "paused");
    await s.resume();
    const [fork] = await s.fork();
    for (const session of [fork, s]) {
        await session.suspend();
        await session.resume();
        same((await session.ask(...STARS, 7)).value, 4);
    }
    await s.close();
    same((await carrel.sessions()).map(row => row.state), ["suspended", "suspended"]);
    await fork.destroy();
    await (await carrel.run(undefined, {resume: "top"})).close();""")
    assert states(host) == {"top": "suspended"} and host.processes() == []
    events = [record["event"] for record in host("audit", "top", "--json").json_lines()]
    assert "rollback" in events and events.count("resume") == 2


def test_closing_a_kept_session_that_cannot_be_suspended_fails(project, host):
    project.run(host, """
    const {execFileSync} = await import("node:child_process");
    const s = await carrel.run({...SMALL, on_exit: "suspend"}, {name: "kept"});
    const pid = `--pid=${(await s.inspect()).vmm_pid}`;
    execFileSync("prlimit", [pid, "--fsize=0:"]);
    await fails(s.close(), "CarrelError", /cannot suspend/);
    same((await s.inspect()).state, "running");
    execFileSync("prlimit", [pid, `--fsize=${given.usual}:`]);
    await s.close();""", usual=resource.getrlimit(resource.RLIMIT_FSIZE)[0])
    assert states(host) == {"kept": "suspended"} and host.processes() == []


def test_an_agent_needs_only_its_socket_however_long_the_path(project, host, tmp_path):
    session = host.boot(spec={"agent_forks": 2})
    path = tmp_path / ("deep" * 40) / "agent.sock"
    path.parent.mkdir()
    path.symlink_to(session.inspect()["agent_socket"])
    (winner,) = project.run(host, """
    process.env.CARREL = process.env.CARREL_HOME = "/absent";
    const agent = await carrel.connect(given.path);
    const [first, second] = await agent.fork(2, {readOnly: true});
    same((await second.ask(...STARS, 7)).value, 4);
    same(await second.promote(), [first.id]);
    await fails(first.budget(), "Gone", /no such session/);
    await fails(agent.call("reveal", {handle: 7}), "CarrelError", /no method 'reveal'/);
    await fails(carrel.connect("absent"), "Gone", /absent/);
    same((await Promise.all(Array.from({length: 400}, () => agent.budget()))).length, 400);
    say(second.id);""", path=path)
    assert set(states(host)) == {session.id, winner}


def test_commands_run_and_an_aborted_one_is_killed(project, host, tmp_path):
    host.start_jobs()
    project.run(host, """
    const {setTimeout: pause} = await import("node:timers/promises");
    process.chdir(given.folder);
    const s = await carrel.run(SMALL);
    same(await s.exec(["sh", "-c", 'cat; echo "$A $PWD" >&2; exit 3'],
                      {stdin: "é".repeat(99999), env: {A: "a"}, cwd: "/tmp"}),
         {status: 3, stdout: "é".repeat(99999), stderr: "a /tmp\\n"});
    await fails(s.exec(["false"], {check: true}), "CarrelError", /status 1/);
    const flood = ["sh", "-c", `yes | head -c ${given.most + 1}`];
    await fails(s.exec(flood), "CarrelError", /more than a result holds/);
    same((await s.exec(flood, {truncate: true})).truncated, true);

    const abort = new AbortController();
    const running = s.exec(["sh", "-c", "echo $$ >new; mv new pid; exec sleep 9999"],
                           {cwd: given.folder, signal: abort.signal});
    while (!fs.existsSync("pid"))
        await pause(10);
    abort.abort(new RangeError("enough"));
    await fails(running, "RangeError", "enough");
    while (fs.existsSync(`/proc/${Number(fs.readFileSync("pid"))}`))
        await pause(10);
    await s.close();""", folder=tmp_path, most=limit("JOB_MAX_CAPTURE"))


def test_it_fills_a_form_in_the_real_browser(project, browser, tmp_path):
    host, site = browser
    (host.folder / "note.txt").write_text("a note")
    spec = host.write_spec(SMALL | {"copy_masked": True, "uploads": ["note.txt"], "trust": [
        {"origin": site.origin, "trusted": ["body"],
         "untrusted": [{"selector": ".review", "label": "review"}]}]})
    project.run(host, """
    const {execFileSync} = await import("node:child_process");
    const s = await carrel.run(given.spec), page = s.page;
    const printed = (...words) => execFileSync(process.env.CARREL, ["page", s.id, ...words],
                                               {encoding: "utf8"}).trimEnd();
    same(`${await page.open(given.origin, {timeout: "2m"})}`, "ok");
    const view = await page.view({boxes: true});
    same(`${view}`, printed("view", "--boxes"));
    same(`${await page.view({changed: true})}`, printed("view", "--changed"));
    const review = view.find({role: "cell", masked: "review"});
    same((await s.ask(...STARS, review)).value, 2);
    same(await s.reveal(view.title), given.secret);
    fs.writeFileSync(given.png, await page.screenshot());
    assert.throws(() => view.find({role: "button"}), /2 nodes/);

    await page.fill(view.find({role: "textbox", text: "Name"}), "d");
    await page.type("[name=name]", "A", {at: "start"});
    await page.press("End");
    await page.press("a");
    await page.fill("[name=copy]", {from: await page.keep(review)});
    await page.select("select", view.find({role: "option", text: "L"}));
    await page.upload("[type=file]", ["note.txt"]);
    same((await page.click("#save")).status, "download");
    same((await page.downloads()).at(-1).name.masked, "download");
    same(`${await page.click(view.find({text: "More"}))}`, "ok, now in tab 2");
    same((await page.tabs()).join("\\n"), printed("tabs"));
    await page.tab(2, {close: true});
    const {dialog} = await page.click("#send");
    same([dialog.kind, await s.reveal(dialog.message)], ["confirm", given.secret]);
    await page.dialog("accept");
    await page.wait("h1");
    await fails(page.click(review), "PageError", "stale");
    await assert.rejects(page.open(`${given.origin}/absent`),
                         {status: "http_error", httpStatus: 404});
    await s.close();""", spec=spec, origin=site.origin, secret=SECRET, png=tmp_path / "png")
    assert is_masked((tmp_path / "png").read_bytes())
    for value in ("Ada", f"2 out of 5. {SECRET}", "L", "a note"):
        assert f"\r\n{value}\r\n".encode() in posted(site).body


def test_cdp_listens_where_it_says(project, browser):
    project.run(browser[0], """
    const s = await carrel.run({...SMALL, disclosure: "open"});
    const {hostname, port} = new URL(await s.cdp("127.0.0.2"));
    same(hostname, "127.0.0.2");
    const socket = (await import("node:net")).createConnection(Number(port), hostname);
    await (await import("node:events")).once(socket, "connect");
    socket.destroy();
    await s.close();""")


def test_a_view_reads_as_it_does_in_python(project, carrel):
    sliders = [{"role": "slider", "handle": 3, "min": low, "max": high, "step": step}
               for low, high, step in [(0, 1e6, 1e-5), (-2.5, 1234567.8, 1e-4), (0, 999999, 1e21)]]
    data = {"part": 1, "parts": 2, "blocked": True, "gone": [{"handle": 9}],
            "origin": "http://a.example", "url": {"handle": 1, "masked": "url"},
            "title": {"handle": 2, "text": "Hi <masked>\u2028"},
            "nodes": [{"role": "text", "text": '"\n[4] button "$&\\\x85'},
                      {"role": "group", "handle": 5, "states": ["covered"], "children": sliders}]}
    assert project.run(carrel, "say(String(new carrel.View(given)))", **data) == [
        str(python_client.View(data))]


def test_the_manuals_example_compiles_and_runs(project, browser):
    host, _ = browser
    (example,) = re.findall(r"(?s)```ts\n(.*?)```", (CHECKOUT / "docs/typescript.md").read_text())
    project.compile("example.ts", example)
    (project.folder / "shop.json").write_text(json.dumps(SMALL | {"trust": shop.TRUST}))
    said = succeed(NODE, "example.js", cwd=project.folder, env=environment(host))
    assert said == "22.5\n"
    assert states(host) == {}


EVERY_PARAMETER = """
const net = await import("node:net");
const relay = net.createServer(client => {
    client.once("data", line => console.log(String(line).trim()));
    client.pipe(net.createConnection(given.socket)).pipe(client);
}).listen(given.relay).unref();
const {page} = await carrel.connect(given.relay);
const point = {x: 1, y: 2}, from = {from: 3};
const calls = [
    ["open", "http://shop.example/", {timeout: 9}], ["wait", "p", {timeout: 9}],
    ["back"], ["forward"], ["reload"], ["tabs"],
    ["view", {part: 1, changed: true, within: 1, controls: true, boxes: true}], ["downloads"],
    ["screenshot", {full: true}], ["press", "a"], ["dialog", "accept", {text: "a"}],
    ["tab", 1, {close: true}], ["click", point, {count: 2, button: "right"}], ["hover", point],
    ["drag", 1, point], ["drag", "p", 2], ["select", 1, "a"], ["select", "p", 2],
    ["type", 1, "a", {at: "end"}], ["type", "p", from], ["fill", 1, "a"], ["fill", "p", from],
    ["fill", 1, {credential: "KEY"}], ["upload", 1, "a"], ["upload", "p", ["a"]],
    ["upload", 1, from], ["show", [1, 2]], ["handoff", "a", {timeout: 0.01}],
    ...[1, "p"].flatMap(target => [["click", target], ["hover", target], ["keep", target],
                                   ["scroll", {target, direction: "up", amount: 1}]])];
for (const [verb, ...rest] of calls)
    await page[verb](...rest).catch(error => assert(error instanceof carrel.PageError, error));
"""


@pytest.fixture
def offered(host):
    """A session that lets a planner use every parameter, and each verb's parameters."""
    (host.folder / "a").write_text("a")
    session = host.boot(env={"KEY": "a secret of some length"}, spec={
        "copy_masked": True, "uploads": ["a"], "egress": [{"host": "shop.example"}],
        "credentials": [{"name": "KEY", "host": "shop.example", "header": "X-Key", "env": "KEY"}]})
    socket = session.inspect()["agent_socket"]
    tools = python_client.connect(socket).call("about")["page_tools"]
    return socket, {tool["method"].removeprefix("page."): tool["required"] | tool["optional"]
                    for tool in tools}


def test_it_can_send_each_parameter_in_the_supervisors_table(project, host, offered):
    socket, verbs = offered
    sent = {}
    for call in project.run(host, EVERY_PARAMETER, socket=socket, relay=host.folder / "relay")[1:]:
        sent.setdefault(call["method"].removeprefix("page."), set()).update(call["params"])
    assert "credential" in verbs["fill"]
    assert sent == {verb: set(params) for verb, params in verbs.items()}


def camel(name):
    return re.sub("_(.)?", lambda found: (found[1] or "").upper(), name)


def test_it_has_the_methods_of_the_python_client(project, carrel):
    names = ["Page", "Agent", "Session"]
    (methods,) = project.run(carrel, """say(given.names.map(
        name => Object.getOwnPropertyNames(carrel[name].prototype)))""", names=names)
    assert set(methods[0]) - {"constructor"} == set(
        carrel("complete", "--", "page", "ID", "").text.split())
    for name, own in zip(names, methods):
        assert set(own) - {"constructor", "forkAt"} == {
            camel(method) for method in vars(getattr(python_client.aio, name))
            if not method.startswith("_")}


TYPES = """
import * as carrel from "carrel";
type Same<A, B> =
    (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function same<A, B>(proof: Same<A, B>): void;
type Argument<V extends keyof carrel.Page, N extends number> =
    NonNullable<Parameters<carrel.Page[V]>[N]>;
declare const s: carrel.Session;

const count = await s.ask("", {type: "int", min: 0, max: 5}, 1);
const yes = await s.ask("", {type: "bool"}, "p");
if (count.ok) same<typeof count.value, number>(true);
if (yes.status === "ok") same<typeof yes.value, boolean>(true);
const [size, days] = await s.askAll([
    {question: "", schema: {type: "enum", options: ["S", "L"]}, target: 1},
    {question: "", schema: {type: "date"}, label: "due"}]);
same<typeof size, carrel.Answer<"S" | "L">>(true);
same<typeof days, carrel.Answer<carrel.Answer<string>[]>>(true);
const either = count.valueOr(null), [fork] = await s.fork(), [other] = await s.agent().fork();
same<typeof either, number | null>(true);
same<typeof fork, carrel.Session>(true);
"""
MISUSES = [
    "count.value", "count.value ?? 0", "if (!yes.value) {}", "if (!count.ok) count.value",
    "if (count.status !== 'unknown') count.value", "const {value} = count", "count + 1",
    "count > 0", "count === 0", "yes == false", "const n: number = count", "const b: boolean = yes",
    "count.status === 'unkown'", "size.valueOrThrow() === 'M'", "days.length",
    "(await s.askEach('', {type: 'bool'}, 'a')).map(each => each.value)",
    "s.ask('', {type: 'string'}, 1)", "s.ask('', {type: 'int'}, 1)", "other.exec(['ls'])",
    "s.page.fill(1, count)", "s.page.click(1, {button: 'back'})", "same<1, 1 | 2>(true)"]
CHOICES = {("click", "button"): "Argument<'click', 1>['button']",
           ("type", "at"): "Argument<'type', 2>['at']",
           ("dialog", "action"): "Argument<'dialog', 0>",
           ("scroll", "direction"): "Argument<'scroll', 0>['direction']"}


def words_in(file, table):
    return re.findall(r'"(\w+)"', re.search(rf"(?s){table}\[\] = {{(.*?)}};",
                                            (CHECKOUT / file).read_text())[1])


def keywords(function):
    return [camel(name) for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind == parameter.KEYWORD_ONLY]


def test_misuse_does_not_compile_and_the_types_have_carrels_words(project, offered):
    unions = {
        "carrel.Outcome['status'] | carrel.PageFailure":
            words_in("guest/page/messages.c", "page_status_names"),
        "carrel.Role": words_in("guest/page/messages.c", "page_roles"),
        "carrel.State": words_in("guest/page/messages.c", "page_states"),
        "carrel.AnswerStatus": [*words_in("host/broker/answer.c", "status_names"), "partial"],
        "keyof carrel.About": python_client.About._fields,
        "keyof carrel.RunOptions": keywords(python_client.run),
        "keyof carrel.ForkOptions": keywords(python_client.Agent.fork),
        "keyof carrel.ExecOptions": [*keywords(python_client.Session.exec), "signal"],
    } | {f"NonNullable<{CHOICES[verb, name]}>": schema["enum"]
         for verb, params in offered[1].items() for name, schema in params.items()
         if "enum" in schema and name not in ("name", "credential")}
    project.compile("types.ts", TYPES + "".join(
        [f"same<{name}, {' | '.join(map(json.dumps, words))}>(true);\n"
         for name, words in unions.items()] +
        [f"// @ts-expect-error\n{{ {misuse}; }}\n" for misuse in MISUSES]), "--noEmit")

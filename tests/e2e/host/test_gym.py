"""carrel.gym, with the real supervisor and the host's Chromium. All its sessions share that one
browser, so vm/test_browser_local_site.py has what a reset and a fork do to a page."""

import random
import threading
import warnings

import carrel as client
import gymnasium
import pytest
from carrel.gym import Env, VectorEnv
from carrel.gym.actions import NAMES
from gymnasium.utils.env_checker import check_env

from harness import WebServer, wait_until
from harness.peers import aim_client
from harness.scripted_page import ScriptedPage, result_frames
from harness.standin import PAGE_PORT, StandIn

OPEN = {"disclosure": "open", "browser": {"viewport": "400x300"}}
STILL = "<!doctype html><h1>Kettles – 水壺</h1>"
CONTROLS = """<!doctype html><body style='margin: 0'>
<button style='display: block; width: 80px; height: 30px; background: #f00; border: 0'
  onclick='say(`click ${event.detail}`)' oncontextmenu='say("menu")' ondrop='say("drop")'
  ondragover='event.preventDefault()'>Go</button>
<input aria-label=Name value=old oninput='say(`name=${value}`)' onkeyup='say(event.key)'>
<select aria-label=Size onchange='say(value)'><option>S<option>L</select>
<input type=file aria-label=File onchange='say(files[0].name)'>
<button onclick='say(confirm("Sure?"))' onmouseover='say("over")' draggable=true>Ask</button>
<a href=/still target=_blank>More</a><h1 id=log>log:</h1><p style='height: 2000px'>
<script>say = word => log.append(` ${word};`); onscroll = () => say(`y=${scrollY}`)</script>"""


@pytest.fixture(scope="module")
def site():
    long = "<!doctype html>" + "".join(f"<p><button>Button {n}</button>" for n in range(1500))
    with WebServer({"/": CONTROLS, "/still": STILL, "/long": long}) as site:
        yield f"http://127.0.0.1:{site.port}"


def with_template(host):
    session = host.boot()
    session.command("snapshot create", "ready")
    session.stop()
    return host


@pytest.fixture(scope="module")
def browser_host():
    with StandIn() as host:
        host.start_page()
        host.start_jobs()
        yield with_template(host)


@pytest.fixture
def browser(browser_host, monkeypatch):
    aim_client(monkeypatch, browser_host)
    return browser_host


class HeldPage(ScriptedPage):
    """An empty page, on which going back takes until it is released."""

    def __init__(self):
        super().__init__({})
        self.released = threading.Event()

    def respond(self, id, request):
        if request["verb"] == "back":
            self.released.wait(30)
        return result_frames(id, {"status": "ok", "part": 1, "parts": 1, "nodes": []})


@pytest.fixture
def scripted(monkeypatch):
    with StandIn() as host:
        aim_client(monkeypatch, host)
        host.page = HeldPage()
        host.listen(PAGE_PORT, host.page)
        yield with_template(host)
        host.page.released.set()


@pytest.fixture
def env(browser, site):
    (browser.folder / "note.txt").write_text("a note")
    with Env("ready", spec=OPEN | {"uploads": [browser.folder / "note.txt"]}) as env:
        env.reset(options={"url": site})
        yield env


def running():
    return {row.id for row in client.Tenant().sessions()}


def test_it_passes_gymnasiums_checker_with_no_warning(browser, site):
    with gymnasium.make("carrel/Browser-v0", snapshot="ready", reward=["echo", "0.5"],
                        spec=OPEN) as env, warnings.catch_warnings():
        warnings.simplefilter("error")
        env.reset(options={"url": f"{site}/still"})
        check_env(env.unwrapped)
    assert running() == set()


def test_the_view_the_boxes_and_the_screenshot_are_of_one_page(env, site):
    observation, _ = env.reset(options={"url": site})
    handle = env.view.find("button", "Go").handle
    assert f'[{handle}] button "Go"' in observation["view"].splitlines()
    assert [handle, 0, 0, 80, 30] in observation["boxes"].tolist()
    assert observation["screenshot"].shape == (300, 400, 3)
    assert observation["screenshot"][25, 5].tolist() == [255, 0, 0]


def test_a_view_has_all_its_parts(env, site):
    observation, *_ = env.step(f"goto('{site}/long')")
    assert env.session.page.view().parts > 1
    assert observation["view"].count('button "Button ') == 1500 <= len(observation["boxes"])


@pytest.mark.parametrize("actions, effect", [
    (["click('{Go}')"], "click 1"), (["dblclick(bid={Go})"], "click 2"),
    (["click('{Go}', button='right', modifiers=[])"], "menu"), (["hover('{Ask}')"], "over"),
    (["mouse_click(10.4, 9.6)"], "click 1"), (["mouse_dblclick(10, 10)"], "click 2"),
    (["drag_and_drop('{Ask}', '{Go}')"], "drop"), (["fill('{Name}', 'new')"], "name=new"),
    (["clear('{Name}')"], "name="), (["type('{Name}', 'er')"], "name=older"),
    (["click('{Name}')", "keyboard_press('ArrowLeft')"], "ArrowLeft"),
    (["select_option('{Size}', ['L'])"], "L"), (["upload_file('{File}', 'note.txt')"], "note.txt"),
    (["scroll(0, 120.2)", "scroll(0, -20)", "noop(10)"], "y=100"),
    (["click('{Ask}')", "dialog('accept')"], "true"),
])
def test_an_action_has_its_effect_on_the_page(env, actions, effect):
    handles = {node.text: node.handle for node in env.view}
    for action in actions:
        observation, *_ = env.step(action.format_map(handles))
        assert observation in env.observation_space
    assert f" {effect};" in observation["view"], observation["outcome"]


def test_actions_move_between_pages_and_tabs(env, site):
    def shows_still(action):
        return "Kettles" in env.step(action)[0]["view"]

    assert shows_still(f"click('{env.view.find('link', 'More').handle}')")
    assert [shows_still(action) for action in (
        "tab_focus(0)", "tab_focus(1)", "tab_close()", f"goto('{site}/still')", "go_back()",
        "go_forward()", "reload()")] == [False, True, False, True, False, True, True]
    assert env.step("tab_focus(1)")[4] == {"status": "no_match"}


def test_a_wrong_action_is_told_to_the_policy_and_never_evaluated(env, tmp_path):
    for action in ["", "click", "click(", "click(1); click(2)", "_page()", "click('button')",
                   "click(1, 2, 3, 4)", "click(**{})", "click(1, modifiers=['Alt'])", "a\0",
                   "noop(1e9)", "noop('a')", "scroll(1e999, 0)", "scroll(1, 1)", "goto(3)",
                   "goto('file:///etc/passwd')", "fill(1, b'a')", "upload_file(1, [])", "(" * 500,
                   f"goto(open('{tmp_path}/made', 'w'))", "click({[]: 1})"]:
        observation, *_, info = env.step(action)
        assert info == {"status": "bad_action"} and len(observation["outcome"]) > 20, action
    assert not (tmp_path / "made").exists()
    assert env.step("click('999999')")[4] == {"status": "stale"}


def test_no_action_with_the_wrong_values_raises(scripted):
    values = ["1", "'1'", "-1", "0.5", "None", "True", "[]", "[1]", "{1}", "{'a': 1}", "''", "1j",
              "'\\ud800'", "1e999", "...", "'²'"]
    draw = random.Random(1)
    scripted.page.released.set()
    with Env("ready", screenshots=False) as env:
        env.reset()
        for name in [name for name in NAMES if name != "noop"] * 30:
            action = f"{name}({', '.join(draw.choices(values, k=draw.randrange(4)))})"
            assert env.step(action)[0] in env.observation_space, action


def test_the_reward_and_the_end_come_from_the_command(browser, tmp_path):
    with Env("ready", ["cat", str(tmp_path / "score")], max_steps=2, screenshots=False) as env:
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step("noop(0)")
        env.reset()
        for printed, result in ("-1.5\r\n", (-1.5, False, False)), ("2 done\n", (2, True, True)):
            (tmp_path / "score").write_text(printed)
            assert env.step("noop(0)")[1:4] == result
        for printed in "", "nan", "1 2", "done", "1,5":
            (tmp_path / "score").write_text(printed)
            with pytest.raises(client.Error, match="must print a number"):
                env.step("noop(0)")
        (tmp_path / "score").unlink()
        with pytest.raises(client.Error, match="status 1"):
            env.step("noop(0)")


def test_a_fork_outlasts_its_parents_episode_and_closing_all_leaves_nothing(scripted):
    env = Env("ready", max_steps=2, screenshots=False)
    env.reset()
    env.step("reload()")
    first = env.session.id
    left, right = env.fork(2)
    assert left.session.about().read_only
    env.reset()
    assert running() == {env.session.id, left.session.id, right.session.id} - {first}
    assert left.step("reload()")[3] and not env.step("reload()")[3]
    right.reset()
    for each in env, left, right, right:
        each.close()
    wait_until(lambda: not scripted.processes(), "every supervisor has ended")


def test_a_slow_environment_holds_up_no_other(scripted):
    envs = VectorEnv([Env("ready", screenshots=False) for _ in range(2)])
    envs.reset()
    envs.send(0, "go_back()")
    for _ in range(3):
        envs.send(1, "reload()")
        assert envs.recv().env == 1
    with pytest.raises(client.BadRequest):
        envs.send(0, "reload()")
    with pytest.raises(TimeoutError):
        envs.recv(timeout=0)
    scripted.page.released.set()
    assert envs.recv().env == 0
    envs.close()
    assert running() == set()


def test_a_vector_steps_together_too_and_resets_what_has_ended(scripted):
    envs = VectorEnv([Env("ready", max_steps=steps, screenshots=False) for steps in (1, 3)])
    counted = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    assert counted.reset(seed=1)[0] in envs.observation_space
    before = [env.session.id for env in envs.envs]
    observations, _, _, truncated, infos = counted.step(["reload()", "wrong"])
    assert observations in envs.observation_space and truncated.tolist() == [True, False]
    assert infos["status"].tolist() == ["ok", "bad_action"] and infos["episode"]["l"][0] == 1
    assert counted.step(envs.action_space.sample())[3].tolist() == [False, False]
    assert [env.session.id == id for env, id in zip(envs.envs, before)] == [False, True]
    counted.close()

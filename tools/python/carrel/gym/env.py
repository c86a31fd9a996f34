"""One session as an environment."""

import copy
import io
import json
import math
import os
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import gymnasium
import numpy
from PIL import Image

from ..errors import BadRequest, Error, Gone, PageError
from ..program import Spec, command
from ..sync import Page, Session, run
from ..views import View
from ..waiting import finish
from . import actions, spaces

Observation = dict[str, Any]
Info = dict[str, Any]

USUAL_VIEWPORT = {"width": 1280, "height": 800}


def _viewport_of(spec: Spec) -> tuple[int, int]:
    """As Carrel reads it. The spaces need it before there is a session."""
    if isinstance(spec, Mapping):
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump({"browser": spec.get("browser", {})}, file)
            file.flush()
            return _viewport_of(file.name)
    checked = json.loads(finish(command("spec", "check", "--json", "--", os.path.abspath(spec))))
    viewport = USUAL_VIEWPORT | checked.get("browser", {}).get("viewport", {})
    return viewport["width"], viewport["height"]


def _whole_view(page: Page) -> View:
    view = page.view(boxes=True)
    while view.part < view.parts:
        view.part += 1
        view.children += page.view(view.part, boxes=True).children
    return view


def _take_boxes(view: View) -> list[list[int]]:
    boxes = {node.handle: node.box for node in view}
    for node in view:
        node.box = None
    return [[handle, *box] for handle, box in boxes.items() if handle and box]


class _Tree:
    """Closing a tree's first session ends its forks, so that waits for their environments."""

    def __init__(self, first: Session) -> None:
        self._first, self._users, self._lock = first, 1, threading.Lock()

    def join(self) -> None:
        with self._lock:
            self._users += 1

    def leave(self, session: Session) -> None:
        try:
            with suppress(Gone):
                session.stop()
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._first.close()


class Env(gymnasium.Env[Observation, str]):
    """Each episode is a new session from `snapshot`, under `spec`.

    `reward` is a command that runs in the guest after each step. It prints the step's reward, and
    then the word `done` if the episode is over."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}

    def __init__(self, snapshot: str, reward: Sequence[str] | None = None,
                 spec: Spec | None = None, *, max_steps: int | None = None,
                 screenshots: bool = True, render_mode: str | None = None) -> None:
        if isinstance(reward, str):
            raise BadRequest("reward is a list of words, such as ['sh', '-c', SCRIPT]")
        self._snapshot, self._reward, self._spec = snapshot, reward, spec
        self._max_steps, self._screenshots, self.render_mode = max_steps, screenshots, render_mode
        self._size = _viewport_of({} if spec is None else spec)
        self.action_space = spaces.Calls(*self._size)
        self.observation_space = spaces.observations(*self._size, screenshots)
        self._running: tuple[_Tree, Session] | None = None
        self._steps = 0
        self.view: View | None = None  # Of the last observation, unless the page gave none.

    def _require_episode(self) -> tuple[_Tree, Session]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("there is no episode; call reset()")
        return self._running

    @property
    def session(self) -> Session:
        """This episode's, with the operator's rights."""
        return self._require_episode()[1]

    @property
    def _page(self) -> Page:
        return self.session.agent().page

    def _screenshot(self) -> Any:
        """Black if the page gives none, as behind a dialog."""
        try:
            picture = Image.open(io.BytesIO(self._page.screenshot()), formats=["PNG"])
        except PageError:
            picture = Image.new("RGB", self._size)
        if picture.size != self._size:
            raise Error(f"the screenshot is {picture.size}, and the viewport {self._size}")
        return numpy.array(picture.convert("RGB"))

    def _observe(self, outcome: str) -> Observation:
        try:
            self.view = _whole_view(self._page)
            boxes, text = _take_boxes(self.view), str(self.view)
        except PageError as error:
            self.view, boxes, text = None, [], str(error)
        observation = {"outcome": outcome, "view": text,
                       "boxes": numpy.array(boxes, numpy.int64).reshape(-1, spaces.BOX_COLUMNS)}
        return observation | ({"screenshot": self._screenshot()} if self._screenshots else {})

    def _judge(self) -> tuple[float, bool]:
        if not self._reward:
            return 0.0, False
        words = self.session.exec(self._reward, check=True).stdout.split()
        with suppress(ValueError):
            if words and words[1:] in ([], ["done"]) and math.isfinite(reward := float(words[0])):
                return reward, len(words) == 2
        raise Error(f"{self._reward[0]!r} must print a number, and after it only `done`")

    def reset(self, *, seed: int | None = None,
              options: dict[str, Any] | None = None) -> tuple[Observation, Info]:
        """The option `url` opens that page first. The seed does not reach the guest."""
        super().reset(seed=seed)
        self.close()
        session = run(self._spec, from_=self._snapshot)
        self._running, self._steps = (_Tree(session), session), 0
        if options and "url" in options:
            self._page.open(options["url"])
        return self._observe("ok"), {"status": "ok"}

    def step(self, action: str) -> tuple[Observation, float, bool, bool, Info]:
        """A wrong action is a step like any other, with the status `bad_action`."""
        try:
            done = actions.perform(self._page, action)
            status, outcome = done.status, str(done)
        except PageError as error:
            status, outcome = error.status, str(error)
        except BadRequest as error:
            status, outcome = "bad_action", f"bad_action: {error}"
        self._steps += 1
        observation = self._observe(outcome)
        reward, terminated = self._judge()
        truncated = self._max_steps is not None and self._steps >= self._max_steps
        return observation, reward, terminated, truncated, {"status": status}

    def _copy_for(self, tree: _Tree, session: Session) -> Self:
        twin = copy.copy(self)
        tree.join()
        twin._running = tree, session
        (twin.np_random,) = self.np_random.spawn(1)
        twin.action_space = spaces.Calls(*self._size)
        twin.action_space.seed(int(twin.np_random.integers(1 << 32)))
        return twin

    def fork(self, count: int = 1, *, writable: bool = False) -> list[Self]:
        """Copies of this episode as it is now, which outlast it. Close each. They may write to
        sites in their own guests, and if `writable`, to others."""
        tree, session = self._require_episode()
        return [self._copy_for(tree, fork) for fork in session.fork(count, writable=writable)]

    def render(self) -> Any:
        return self._screenshot() if self.render_mode else None

    def close(self) -> None:
        running, self._running, self.view = self._running, None, None
        if running:
            running[0].leave(running[1])

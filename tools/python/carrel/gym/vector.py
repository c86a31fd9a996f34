"""Several environments at once, none of which has to wait for another."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, NamedTuple

import gymnasium
import numpy
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from ..errors import BadRequest
from .env import Env, Info, Observation


class Transition(NamedTuple):
    env: int  # its place in `envs`
    observation: Observation
    reward: float
    terminated: bool
    truncated: bool
    info: Info


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """send() starts one environment's step, and recv() gives whichever ends first. Gymnasium's
    reset() and step() work too, and wait for all. The step after an episode's last is a reset.

    It closes `envs`, which may be forks in mid-episode. Use it from one thread."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, envs: Sequence[Env]) -> None:
        self.envs, self.num_envs = list(envs), len(envs)
        self._pool = ThreadPoolExecutor(self.num_envs)
        self._pending: dict[int, Future[Transition]] = {}
        self._finished: set[int] = set()  # whose episodes have ended
        self._options: dict[str, Any] | None = None
        self.single_action_space = envs[0].action_space
        self.single_observation_space = envs[0].observation_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def _reset(self, index: int, seed: int | None = None) -> Transition:
        observation, info = self.envs[index].reset(seed=seed, options=self._options)
        self._finished.discard(index)
        return Transition(index, observation, 0.0, False, False, info)

    def _step(self, index: int, action: str) -> Transition:
        if index in self._finished:
            return self._reset(index)
        transition = Transition(index, *self.envs[index].step(action))
        if transition.terminated or transition.truncated:
            self._finished.add(index)
        return transition

    def send(self, index: int, action: str) -> None:
        if index not in range(self.num_envs) or index in self._pending:
            raise BadRequest(f"there is no environment {index} that waits for an action")
        self._pending[index] = self._pool.submit(self._step, index, action)

    def recv(self, timeout: float | None = None) -> Transition:
        """Raises what that step raised, or TimeoutError."""
        if not self._pending:
            raise BadRequest("no step is under way; call send()")
        done, _ = wait(self._pending.values(), timeout, FIRST_COMPLETED)
        # The one that was sent first, so that a quick environment cannot starve another.
        for index, future in self._pending.items():
            if future in done:
                return self._pending.pop(index).result()
        raise TimeoutError

    def _in_each(self, move: Callable[[int], Transition]) -> tuple[Any, Any, Any, Any, Info]:
        futures = [self._pool.submit(move, index) for index in range(self.num_envs)]
        wait(futures)
        _, observations, rewards, terminated, truncated, infos = zip(
            *(future.result() for future in futures))
        space, merged = self.single_observation_space, dict[str, Any]()
        for index, info in enumerate(infos):
            merged = self._add_info(merged, info, index)
        return (concatenate(space, observations, create_empty_array(space, self.num_envs)),
                numpy.array(rewards), numpy.array(terminated), numpy.array(truncated), merged)

    def reset(self, *, seed: int | None = None,
              options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Drops the steps that are under way. Later episodes get the same options."""
        super().reset(seed=seed)
        wait(self._pending.values())
        self._pending.clear()
        self._options = options
        observations, *_, infos = self._in_each(
            lambda index: self._reset(index, None if seed is None else seed + index))
        return observations, infos

    def step(self, actions: Sequence[str]) -> tuple[Any, Any, Any, Any, Info]:
        if self._pending or len(actions) != self.num_envs:
            raise BadRequest("step() needs an action for each environment, and none under way")
        return self._in_each(lambda index: self._step(index, actions[index]))

    def close_extras(self, **_: Any) -> None:
        self._pool.shutdown()
        with ExitStack() as each:
            for env in self.envs:
                each.callback(env.close)

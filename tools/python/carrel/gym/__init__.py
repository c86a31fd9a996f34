"""Sessions as Gymnasium environments. It needs the extra `gym`; docs/research.md is its manual.

    env = carrel.gym.Env("site-ready", reward=["score"])
    observation, info = env.reset()
    observation, reward, terminated, truncated, info = env.step("click('12')")
"""

import gymnasium

from .env import Env
from .vector import Transition, VectorEnv

__all__ = ["Env", "Transition", "VectorEnv"]

gymnasium.register("carrel/Browser-v0", "carrel.gym:Env")

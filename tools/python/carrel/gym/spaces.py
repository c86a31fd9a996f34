"""The spaces of actions and observations."""

from typing import Any

import numpy
from gymnasium import spaces

from .actions import NAMES

BOX_COLUMNS = 5  # handle, x, y, width and height
FARTHEST = 1 << 53  # the largest whole number in JSON


class Unicode(spaces.Space[str]):
    """Any string. Gymnasium's Text would need a list of every character."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def sample(self, mask: None = None, probability: None = None) -> str:
        return str(self.np_random.choice(NAMES))

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Calls(Unicode):
    """Its samples are what a policy could do without reading the page."""

    def __init__(self, width: int, height: int) -> None:
        super().__init__()
        self._width, self._height = width, height

    def sample(self, mask: None = None, probability: None = None) -> str:
        x, y = self.np_random.integers([self._width, self._height])
        return str(self.np_random.choice([f"mouse_click({x}, {y})", f"mouse_move({x}, {y})",
                                          f"scroll(0, {y + 1})", f"scroll(0, {-y - 1})"]))


def observations(width: int, height: int, screenshots: bool) -> spaces.Dict:
    box = spaces.Box(-FARTHEST, FARTHEST, (BOX_COLUMNS,), numpy.int64)
    members = {"outcome": Unicode(), "view": Unicode(), "boxes": spaces.Sequence(box, stack=True)}
    if screenshots:
        members["screenshot"] = spaces.Box(0, 255, (height, width, 3), numpy.uint8)
    return spaces.Dict(members)

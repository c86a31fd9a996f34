"""A terminal for a program to write to."""

import os
import select
import time
from contextlib import ExitStack

from .waiting import scaled


class Screen(ExitStack):
    """Give a program `device` as a stream."""

    def __init__(self):
        super().__init__()
        self._ours, self.device = os.openpty()
        self.callback(os.close, self._ours)
        self.callback(os.close, self.device)
        self.text = ""

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def shows(self, text, seconds=0.05):
        """Whether `text` has appeared by then."""
        deadline = time.monotonic() + seconds
        while text not in self.text and select.select(
                [self._ours], [], [], max(0, deadline - time.monotonic()))[0]:
            self.text += os.read(self._ours, 4096).decode(errors="replace")
        return text in self.text

    def expect(self, text):
        assert self.shows(text, scaled(20)), f"no {text!r} in {self.text!r}"

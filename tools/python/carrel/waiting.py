"""The one place where the client waits.

Everything else is written once, as coroutines. Under asyncio they suspend here. Under finish()
they block here instead, so they run to their end in one step, with no event loop and no thread.
"""

import functools
import os
import select
import time
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_blocking = ContextVar("blocking", default=False)


def finish(steps: Coroutine[Any, Any, R]) -> R:
    token = _blocking.set(True)
    try:
        steps.send(None)
    except StopIteration as end:
        result: R = end.value
        return result
    finally:
        _blocking.reset(token)
    raise RuntimeError("a coroutine waited somewhere other than in carrel.waiting")


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]
) -> Callable[Concatenate[Any, P], R]:
    """The same method, for a class that keeps its asynchronous twin in `_twin`."""

    @functools.wraps(method)
    def run(self: Any, /, *args: P.args, **options: P.kwargs) -> R:
        return finish(method(self._twin, *args, **options))

    return run


async def ready(fd: int, to_write: bool = False) -> None:
    if _blocking.get():
        poller = select.poll()
        poller.register(fd, select.POLLOUT if to_write else select.POLLIN)
        poller.poll()
        return
    import asyncio  # Slow to load, and only its own users get here.
    loop, event = asyncio.get_running_loop(), asyncio.Event()
    (loop.add_writer if to_write else loop.add_reader)(fd, event.set)
    try:
        await event.wait()
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(fd)


async def pause(seconds: float) -> None:
    if _blocking.get():
        time.sleep(seconds)
    else:
        import asyncio
        await asyncio.sleep(seconds)


class Lines:
    """Reads a descriptor line by line."""

    def __init__(self, fd: int) -> None:
        self._fd, self._held = fd, bytearray()

    async def next(self) -> bytes:
        """With its newline. Empty at the end, where an unfinished line is dropped."""
        searched = 0
        while (end := self._held.find(b"\n", searched)) < 0:
            searched = len(self._held)
            await ready(self._fd)
            if not (more := os.read(self._fd, 1 << 18)):
                return b""
            self._held += more
        line = bytes(self._held[:end + 1])
        del self._held[:end + 1]
        return line

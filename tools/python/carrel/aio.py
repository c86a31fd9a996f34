"""The client for asyncio. Await run(), attach() and connect(), or use them in `async with`."""

import functools
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Generic, ParamSpec, TypeVar

from . import agent, session
from .agent import Agent, Forks
from .page import Page
from .session import Session
from .tenant import Tenant

__all__ = ["Agent", "Forks", "Opening", "Page", "Session", "Tenant", "attach", "connect", "run"]

P = ParamSpec("P")
A = TypeVar("A", bound=Agent)


class Opening(Coroutine[Any, Any, A], Generic[A]):
    """A coroutine that gives a session, and also a context manager that closes it."""

    def __init__(self, steps: Coroutine[Any, Any, A]) -> None:
        self._steps = steps

    def __await__(self) -> Generator[Any, None, A]:
        return self._steps.__await__()

    def send(self, value: Any) -> Any:
        return self._steps.send(value)

    def throw(self, *error: Any) -> Any:
        return self._steps.throw(*error)

    def close(self) -> None:
        self._steps.close()

    async def __aenter__(self) -> A:
        self._opened = await self._steps
        return self._opened

    async def __aexit__(self, *_: object) -> None:
        await self._opened.close()


def _opening(opener: Callable[P, Coroutine[Any, Any, A]]) -> Callable[P, Opening[A]]:
    @functools.wraps(opener)
    def begin(*args: P.args, **options: P.kwargs) -> Opening[A]:
        return Opening(opener(*args, **options))

    return begin


run = _opening(session.run)
attach = _opening(session.attach)
connect = _opening(agent.connect)

"""All that a planner can do: a session by way of its agent socket."""

import os
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, Literal, NamedTuple, Self, TypeVar

from .answers import Answer, Answers, Bound, Each, Question
from .errors import Gone
from .page import Page
from .rpc import Json, Line
from .views import Handle

T = TypeVar("T")
A = TypeVar("A", bound="Agent")


class About(NamedTuple):
    id: str
    disclosure: Literal["open", "masked", "sealed"]
    read_only: bool
    agent_forks: int
    answerer: str
    copy_masked: bool
    credentials: list[str]
    uploads: list[str]
    writable_forks: bool


class Budget(NamedTuple):
    """In bits."""

    total: float
    spent: float
    remaining: float


class Forks(list[A]):
    """Leaving `with` stops those that have not been promoted."""

    async def close(self) -> None:
        async with AsyncExitStack() as each:
            for fork in self:
                each.push_async_callback(fork.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Agent:
    def __init__(self, line: Line, id: str, unpromoted: bool = False) -> None:
        self._line, self._unpromoted = line, unpromoted
        self.id = id
        self.page = Page(line)

    async def call(self, method: str, /, **params: object) -> Json:
        """Any method of the socket, with its result as it comes."""
        return await self._line.call(method, **params)

    async def about(self) -> About:
        """What the spec lets a planner do."""
        result = await self.call("about")
        return About._make(result[name] for name in About._fields)

    async def ask(self, question: str, kind: type[T] | Sequence[T], *, min: Bound | None = None,
                  max: Bound | None = None, decimals: int | None = None,
                  region: Handle | None = None, selector: str | None = None) -> Answer[T]:
        """`kind` is bool, int, float, datetime.date, an Enum or a list of options."""
        asked: Question[T] = Question(question, kind, min=min, max=max, decimals=decimals,
                                      region=region, selector=selector)
        return asked.read(await self.call("ask", **asked.params))

    async def ask_each(self, question: str, kind: type[T] | Sequence[T], *, label: str,
                       min: Bound | None = None, max: Bound | None = None,
                       decimals: int | None = None) -> list[Answer[T]]:
        """One answer for each region with the label. Raises NoAnswer if there is none, or if they
        could not be listed."""
        asked: Each[T] = Each(question, kind, label=label, min=min, max=max, decimals=decimals)
        return asked.read(await self.call("ask", **asked.params))

    async def ask_all(self, *questions: Question[Any] | Each[Any]) -> Answers:
        """The answerer gets them together."""
        if not questions:
            return Answers([], [])
        result = await self.call("ask", batch=[question.params for question in questions])
        return Answers(questions, result["answers"])

    async def budget(self) -> Budget:
        return Budget(**await self.call("budget"))

    def _fork_at(self, id: str, agent_socket: str) -> Self:
        # Uses the parent's socket: a planner may not reach the fork's, which cannot promote it.
        return type(self)(Line(self._line.address, id), id, unpromoted=True)

    async def fork(self, count: int = 1, *, read_only: bool = False, writable: bool = False,
                   paused: bool = False) -> Forks[Self]:
        """The forks are read-only until promoted, unless `writable` or the spec says otherwise."""
        result = await self.call("fork", count=count, read_only=read_only, writable=writable,
                                 paused=paused)
        return Forks(map(self._fork_at, result["ids"], result["agent_sockets"]))

    async def promote(self, *, keep_siblings: bool = False, only: bool = False) -> list[str]:
        """Lets this fork write. Returns the ids of the forks that it ended: its siblings, or with
        `only`, all the others of the tree."""
        result = await self.call("promote", keep_siblings=keep_siblings, only=only)
        ended: list[str] = result["ended"]
        self._unpromoted = False
        return ended

    async def stop(self) -> None:
        """Suspends it if it is kept, and else destroys it. Its forks keep running."""
        await self.call("stop")

    async def close(self) -> None:
        """Ends what this object started, except a fork that has been promoted."""
        if self._unpromoted:
            with suppress(Gone):
                await self.stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<carrel.aio.{type(self).__name__} {self.id}>"


async def connect(agent_socket: str | os.PathLike[str] | int) -> Agent:
    """Needs nothing but the socket. In a microVM, give the vsock port that is mapped to it."""
    line = Line(agent_socket if isinstance(agent_socket, int) else os.path.abspath(agent_socket))
    return Agent(line, (await line.call("about"))["id"])

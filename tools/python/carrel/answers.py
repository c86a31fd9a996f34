"""Typed questions, and answers that cannot pass for a value unless they have one."""

import datetime
import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Literal, TypeVar, overload

from .errors import BadRequest, NoAnswer, PartialList
from .rpc import Json, given
from .views import Handle, handle_of

T = TypeVar("T")
D = TypeVar("D")

Bound = float | datetime.date
Status = Literal["ok", "unknown", "invalid", "unavailable", "over_budget", "too_long", "stale",
                 "no_match", "ambiguous"]

PLAIN_TYPES: dict[type, tuple[str, Callable[[Any], Any]]] = {
    bool: ("bool", bool),
    int: ("int", int),
    float: ("float", float),
    datetime.date: ("date", datetime.date.fromisoformat),
}


class Answer(Generic[T]):
    """An ok answer stands for its value in bool(), int(), float() and ==. Any other raises
    NoAnswer there, as it does for `value`."""

    __slots__ = ("status", "region", "_value")

    def __init__(self, status: Status, value: T, region: int | None = None) -> None:
        self.status: Status = status
        self._value = value
        self.region = region  # The handle, for an answer to `each` that is not sealed.

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def value(self) -> T:
        if not self.ok:
            raise NoAnswer(self.status)
        return self._value

    def value_or(self, default: D) -> T | D:
        return self._value if self.ok else default

    def __bool__(self) -> bool:
        return bool(self.value)

    def __int__(self: "Answer[Any]") -> int:
        return int(self.value)

    def __float__(self: "Answer[Any]") -> float:
        return float(self.value)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == (other.value if isinstance(other, Answer) else other))

    def __repr__(self) -> str:
        return f"Answer({self._value!r})" if self.ok else f"Answer(status={self.status!r})"


def _describe(kind: object) -> tuple[Json, Callable[[Any], Any]]:
    """The schema without its bounds, and what makes a value from its JSON."""
    if isinstance(kind, type) and kind in PLAIN_TYPES:
        name, convert = PLAIN_TYPES[kind]
        return {"type": name}, convert
    if isinstance(kind, enum.EnumMeta):
        members: Iterable[enum.Enum] = kind
        named = {m.value if isinstance(m.value, str) else m.name: m for m in members}
        return {"type": "enum", "options": list(named)}, named.__getitem__
    if isinstance(kind, Sequence) and not isinstance(kind, str):
        return {"type": "enum", "options": list(kind)}, str
    raise BadRequest(f"an answer is a bool, int, float, datetime.date, an Enum's member or one of "
                     f"a list of options, not {kind!r}")


class _BaseQuestion(Generic[T]):
    def __init__(self, question: str, kind: object, limits: Json, about: Json) -> None:
        schema, self._convert = _describe(kind)
        for name, limit in limits.items():
            schema[name] = limit.isoformat() if isinstance(limit, datetime.date) else limit
        self.params = {"question": question, "schema": schema, **about}

    def _answer(self, result: Json, region: int | None = None) -> Answer[T]:
        value: Any = self._convert(result["value"]) if result["status"] == "ok" else None
        return Answer(result["status"], value, region)


class Question(_BaseQuestion[T]):
    """About one region, given by its handle or by a selector."""

    def __init__(self, question: str, kind: type[T] | Sequence[T], *, min: Bound | None = None,
                 max: Bound | None = None, decimals: int | None = None,
                 region: Handle | None = None, selector: str | None = None) -> None:
        super().__init__(question, kind, given(min=min, max=max, decimals=decimals),
                         given(region=None if region is None else handle_of(region),
                               selector=selector))

    def read(self, result: Json) -> Answer[T]:
        return self._answer(result)


class Each(_BaseQuestion[T]):
    """About every region with a label."""

    def __init__(self, question: str, kind: type[T] | Sequence[T], *, label: str,
                 min: Bound | None = None, max: Bound | None = None,
                 decimals: int | None = None) -> None:
        super().__init__(question, kind, given(min=min, max=max, decimals=decimals),
                         {"each": label})

    def read(self, result: Json) -> list[Answer[T]]:
        """Raises where an empty list would sum to 0."""
        if "answers" not in result:
            raise NoAnswer(result["status"])
        regions = result.get("regions") or [None] * len(result["answers"])
        answers = list(map(self._answer, result["answers"], regions))
        if result["status"] == "partial":
            raise PartialList(answers)
        return answers


class Answers:
    """Those to a batch, in order. `answers[question]` has that question's type."""

    def __init__(self, questions: Sequence[Question[Any] | Each[Any]], results: list[Json]) -> None:
        self._questions, self._results = questions, dict(zip(questions, results))

    @overload
    def __getitem__(self, question: Question[T]) -> Answer[T]: ...

    @overload
    def __getitem__(self, question: Each[T]) -> list[Answer[T]]: ...

    def __getitem__(self, question: Question[T] | Each[T]) -> Answer[T] | list[Answer[T]]:
        return question.read(self._results[question])

    def __iter__(self) -> Iterator[Any]:
        return (self[question] for question in self._questions)

    def __len__(self) -> int:
        return len(self._questions)

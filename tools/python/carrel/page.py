"""A session's browser. docs/pages.md describes the verbs."""

import base64
from typing import Literal

from .errors import PageError
from .rpc import Json, Line
from .views import Download, Handle, Node, Outcome, Shown, Tab, View, handle_of

Target = Handle | str  # A string is a CSS selector.
Duration = float | str  # Seconds, or such as "20s".
Direction = Literal["up", "down", "left", "right", "top", "bottom"]

CARRIED_OUT = ("ok", "dialog", "download")


def _aimed(target: Target | None) -> Json:
    if target is None or isinstance(target, str):
        return {"selector": target}
    return {"handle": handle_of(target)}


def _pointed(target: Target | None, at: tuple[int, int] | None) -> Json:
    return _aimed(target) | ({"x": at[0], "y": at[1]} if at else {})


def _handle_or_none(thing: Handle | None) -> int | None:
    return None if thing is None else handle_of(thing)


def _source(from_: Handle | None) -> Json:
    return {"from": _handle_or_none(from_)}


class Page:
    """A verb that is not carried out raises PageError."""

    def __init__(self, line: Line) -> None:
        self._line = line

    async def _act(self, verb: str, timeout: Duration | None, /, **params: object) -> Outcome:
        result = await self._line.call(f"page.{verb}", timeout=timeout, **params)
        if result["status"] not in CARRIED_OUT:
            raise PageError(result["status"], result.get("http_status"))
        return Outcome(result)

    async def _read(self, verb: str, timeout: Duration | None, /, **params: object) -> Json:
        result = await self._line.call(f"page.{verb}", timeout=timeout, **params)
        if result["status"] != "ok":
            raise PageError(result["status"])
        return result

    async def open(self, url: str, *, timeout: Duration | None = None) -> Outcome:
        return await self._act("open", timeout, url=url)

    async def back(self, *, timeout: Duration | None = None) -> Outcome:
        return await self._act("back", timeout)

    async def forward(self, *, timeout: Duration | None = None) -> Outcome:
        return await self._act("forward", timeout)

    async def reload(self, *, timeout: Duration | None = None) -> Outcome:
        return await self._act("reload", timeout)

    async def wait(self, selector: str | None = None, *,
                   timeout: Duration | None = None) -> Outcome:
        return await self._act("wait", timeout, selector=selector)

    async def view(self, part: int = 1, *, changed: bool = False, within: Handle | None = None,
                   controls: bool = False, boxes: bool = False,
                   timeout: Duration | None = None) -> View:
        return View(await self._read("view", timeout, part=part, changed=changed or None,
                                     within=_handle_or_none(within), controls=controls or None,
                                     boxes=boxes or None))

    async def screenshot(self, *, full: bool = False, timeout: Duration | None = None) -> bytes:
        """A PNG."""
        return base64.b64decode((await self._read("screenshot", timeout, full=full or None))["png"])

    async def click(self, target: Target | None = None, *, at: tuple[int, int] | None = None,
                    count: int | None = None,
                    button: Literal["left", "right", "middle"] | None = None,
                    timeout: Duration | None = None) -> Outcome:
        return await self._act("click", timeout, **_pointed(target, at), count=count, button=button)

    async def drag(self, target: Target, to: Handle | tuple[int, int], *,
                   timeout: Duration | None = None) -> Outcome:
        goal: Json = ({"to": handle_of(to)} if isinstance(to, (int, Node, Shown, Download))
                      else {"to_x": to[0], "to_y": to[1]})
        return await self._act("drag", timeout, **_aimed(target), **goal)

    async def hover(self, target: Target | None = None, *, at: tuple[int, int] | None = None,
                    timeout: Duration | None = None) -> Outcome:
        return await self._act("hover", timeout, **_pointed(target, at))

    async def press(self, key: str, *, timeout: Duration | None = None) -> Outcome:
        return await self._act("press", timeout, key=key)

    async def scroll(self, target: Target | None = None, *, direction: Direction | None = None,
                     amount: int | None = None, timeout: Duration | None = None) -> Outcome:
        return await self._act("scroll", timeout, **_aimed(target), direction=direction,
                               amount=amount)

    async def select(self, target: Target, option: str | Handle, *,
                     timeout: Duration | None = None) -> Outcome:
        """By an option's text or value, or by its handle."""
        chosen: Json = ({"option": option} if isinstance(option, str)
                        else {"option_handle": handle_of(option)})
        return await self._act("select", timeout, **_aimed(target), **chosen)

    async def type(self, target: Target, text: str | None = None, *, from_: Handle | None = None,
                   at: Literal["start", "caret", "end"] | None = None,
                   timeout: Duration | None = None) -> Outcome:
        return await self._act("type", timeout, **_aimed(target), text=text, at=at,
                               **_source(from_))

    async def fill(self, target: Target, text: str | None = None, *, credential: str | None = None,
                   from_: Handle | None = None, timeout: Duration | None = None) -> Outcome:
        return await self._act("fill", timeout, **_aimed(target), text=text, credential=credential,
                               **_source(from_))

    async def keep(self, target: Target, *, timeout: Duration | None = None) -> int:
        """A handle to a copy of the text, which outlasts the page."""
        handle: int = (await self._read("keep", timeout, **_aimed(target)))["handle"]
        return handle

    async def dialog(self, action: Literal["accept", "dismiss"], text: str | None = None, *,
                     timeout: Duration | None = None) -> Outcome:
        return await self._act("dialog", timeout, action=action, text=text)

    async def upload(self, target: Target, name: str | None = None, *more: str,
                     from_: Handle | None = None, timeout: Duration | None = None) -> Outcome:
        return await self._act("upload", timeout, **_aimed(target), **_source(from_),
                               names=None if name is None else [name, *more])

    async def downloads(self, *, timeout: Duration | None = None) -> list[Download]:
        return list(map(Download, (await self._read("downloads", timeout))["downloads"]))

    async def tabs(self, *, timeout: Duration | None = None) -> list[Tab]:
        return list(map(Tab, (await self._read("tabs", timeout))["tabs"]))

    async def tab(self, number: int, *, close: bool = False,
                  timeout: Duration | None = None) -> Outcome:
        return await self._act("tab", timeout, tab=number, close=close)

    async def show(self, region: Handle, *more: Handle, timeout: Duration | None = None) -> Outcome:
        """Puts their text before the person who watches."""
        return await self._act("show", timeout, handles=list(map(handle_of, [region, *more])))

    async def handoff(self, reason: str | None = None, *,
                      timeout: Duration | None = None) -> Outcome:
        """Returns once a person has taken over and handed back."""
        return await self._act("handoff", timeout, reason=reason)

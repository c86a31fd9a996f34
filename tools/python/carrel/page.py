"""A session's browser. docs/pages.md describes the verbs."""

import base64
from typing import Literal

from .errors import PageError
from .rpc import Json, Line
from .views import Download, Handle, Outcome, Tab, View, handle_of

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

    async def view(self, part: int = 1, *, timeout: Duration | None = None) -> View:
        return View(await self._read("view", timeout, part=part))

    async def screenshot(self, *, timeout: Duration | None = None) -> bytes:
        """A PNG."""
        return base64.b64decode((await self._read("screenshot", timeout))["png"])

    async def click(self, target: Target | None = None, *, at: tuple[int, int] | None = None,
                    timeout: Duration | None = None) -> Outcome:
        return await self._act("click", timeout, **_pointed(target, at))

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

    async def type(self, target: Target, text: str, *, timeout: Duration | None = None) -> Outcome:
        return await self._act("type", timeout, **_aimed(target), text=text)

    async def fill(self, target: Target, text: str | None = None, *, credential: str | None = None,
                   from_: Handle | None = None, timeout: Duration | None = None) -> Outcome:
        source = {"from": None if from_ is None else handle_of(from_)}
        return await self._act("fill", timeout, **_aimed(target), text=text, credential=credential,
                               **source)

    async def dialog(self, action: Literal["accept", "dismiss"], text: str | None = None, *,
                     timeout: Duration | None = None) -> Outcome:
        return await self._act("dialog", timeout, action=action, text=text)

    async def upload(self, target: Target, name: str, *,
                     timeout: Duration | None = None) -> Outcome:
        return await self._act("upload", timeout, **_aimed(target), name=name)

    async def downloads(self, *, timeout: Duration | None = None) -> list[Download]:
        return list(map(Download, (await self._read("downloads", timeout))["downloads"]))

    async def tabs(self, *, timeout: Duration | None = None) -> list[Tab]:
        return list(map(Tab, (await self._read("tabs", timeout))["tabs"]))

    async def tab(self, number: int, *, close: bool = False,
                  timeout: Duration | None = None) -> Outcome:
        return await self._act("tab", timeout, tab=number, close=close)

"""An action is the text of one call, such as `click('12')`. It is parsed, and never evaluated."""

import ast
import inspect
import time
from typing import Literal

from ..errors import BadRequest, PageError
from ..page import Direction
from ..sync import Page
from ..views import Outcome

Bid = str | int  # BrowserGym's word for a handle
Button = Literal["left", "middle", "right"]

LONGEST_NOOP_MS = 60_000


def _handle(bid: Bid) -> int:
    """Never a string, which a verb would take for a selector."""
    if not str(bid).isdecimal():
        raise BadRequest("a bid is the number of a node in the view")
    return int(bid)


def _refuse_modifiers(modifiers: list[str] | None) -> None:
    if modifiers:
        raise BadRequest("a click cannot have modifiers")


class Actions:
    """Each method is an action, with the name and parameters of BrowserGym's if it has one."""

    def __init__(self, page: Page) -> None:
        self._page = page

    def noop(self, wait_ms: float = 1000) -> Outcome:
        if not 0 <= wait_ms <= LONGEST_NOOP_MS:
            raise BadRequest(f"wait_ms must be from 0 to {LONGEST_NOOP_MS}")
        time.sleep(wait_ms / 1000)
        return self._page.wait()

    def goto(self, url: str) -> Outcome:
        return self._page.open(url)

    def go_back(self) -> Outcome:
        return self._page.back()

    def go_forward(self) -> Outcome:
        return self._page.forward()

    def click(self, bid: Bid, button: Button = "left",
              modifiers: list[str] | None = None) -> Outcome:
        _refuse_modifiers(modifiers)
        return self._page.click(_handle(bid), button=button)

    def dblclick(self, bid: Bid, button: Button = "left",
                 modifiers: list[str] | None = None) -> Outcome:
        _refuse_modifiers(modifiers)
        return self._page.click(_handle(bid), button=button, count=2)

    def hover(self, bid: Bid) -> Outcome:
        return self._page.hover(_handle(bid))

    def drag_and_drop(self, from_bid: Bid, to_bid: Bid) -> Outcome:
        return self._page.drag(_handle(from_bid), _handle(to_bid))

    def fill(self, bid: Bid, value: str) -> Outcome:
        return self._page.fill(_handle(bid), value)

    def clear(self, bid: Bid) -> Outcome:
        return self.fill(bid, "")

    def select_option(self, bid: Bid, options: str | list[str]) -> Outcome:
        chosen = options if isinstance(options, list) else [options]
        if len(chosen) != 1:
            raise BadRequest("select one option at a time")
        return self._page.select(_handle(bid), str(chosen[0]))

    def upload_file(self, bid: Bid, file: str | list[str]) -> Outcome:
        """By its name in the spec's `uploads`."""
        return self._page.upload(_handle(bid), *(file if isinstance(file, list) else [file]))

    def keyboard_press(self, key: str) -> Outcome:
        return self._page.press(key)

    def scroll(self, delta_x: float, delta_y: float) -> Outcome:
        x, y = round(delta_x), round(delta_y)
        if bool(x) == bool(y):
            raise BadRequest("scroll along one axis at a time")
        direction: Direction = "right" if x > 0 else "left" if x else "down" if y > 0 else "up"
        return self._page.scroll(direction=direction, amount=abs(x or y))

    def mouse_move(self, x: float, y: float) -> Outcome:
        return self._page.hover(at=(round(x), round(y)))

    def mouse_click(self, x: float, y: float, button: Button = "left") -> Outcome:
        return self._page.click(at=(round(x), round(y)), button=button)

    def mouse_dblclick(self, x: float, y: float, button: Button = "left") -> Outcome:
        return self._page.click(at=(round(x), round(y)), button=button, count=2)

    def tab_focus(self, index: int) -> Outcome:
        """It counts the open tabs from 0."""
        numbers = {place: tab.number for place, tab in enumerate(self._page.tabs())}
        if index not in numbers:
            raise PageError("no_match")
        return self._page.tab(numbers[index])

    def tab_close(self) -> Outcome:
        (current,) = (tab for tab in self._page.tabs() if tab.current)
        return self._page.tab(current.number, close=True)

    # BrowserGym has none of the rest.

    def reload(self) -> Outcome:
        return self._page.reload()

    def type(self, bid: Bid, text: str) -> Outcome:
        return self._page.type(_handle(bid), text)

    def dialog(self, action: Literal["accept", "dismiss"], text: str | None = None) -> Outcome:
        return self._page.dialog(action, text)


NAMES = [name for name in vars(Actions) if not name.startswith("_")]


def _parse(action: str) -> tuple[str, list[object], dict[str, object]]:
    try:
        match ast.parse(action.strip(), mode="eval").body:
            case ast.Call(ast.Name(name), args, keywords):
                return (name, [ast.literal_eval(value) for value in args],
                        {str(each.arg): ast.literal_eval(each.value) for each in keywords})
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise BadRequest("an action is one call with plain values, such as click('12')")


def perform(page: Page, action: str) -> Outcome:
    """Raises BadRequest for an action that is wrong in itself, and PageError as a verb does."""
    name, args, keywords = _parse(action)
    if name not in NAMES:
        raise BadRequest(f"there is no such action; there are {', '.join(NAMES)}")
    method = getattr(Actions(page), name)
    try:
        outcome: Outcome = method(*args, **keywords)
    except (TypeError, OverflowError):
        parameters = ", ".join(inspect.signature(method).parameters)
        raise BadRequest(f"those are not the values for {name}({parameters})") from None
    return outcome

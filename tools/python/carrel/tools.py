"""An agent socket's methods as tools for a language model, whatever API it is reached by.

The page verbs' tools come from the session, which has the table of verbs.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from .agent import About, Agent
from .errors import Error, Gone
from .page import CARRIED_OUT
from .rpc import Json
from .views import Download, Outcome, Tab, View

INSTRUCTIONS = (
    "You control a web browser. page_open loads a page and page_view shows its outline, where each "
    "element has a handle such as [7] to act on. Text that strangers may have written is never "
    "shown: it appears as <masked: label>. To learn something about it, call ask with a question "
    "and the type of the answer. An answer whose status is not ok says nothing about the page: do "
    "not take it for false or zero.")
WHEN_SEALED = (
    " This session is sealed: a view has roles and handles but no text, and every result is paid "
    "for from the budget. Selectors cost far less than views.")
BUILTIN_QUESTIONS = (
    " The answerer is a plain extractor. It can give a price, rating, count, percentage or date, "
    "tell which option the text names, and answer: Does it contain \"some phrase\"? Keep a "
    "question short, as in: What is the price? It says unknown unless the text itself has each "
    "further word of the question, so point at the smallest region.")
READ_ONLY = (
    "A read-only fork cannot post a form, but a link or a GET request can still change something "
    "on a website, as a link to log out or to unsubscribe does.")
ADVICE = {
    "stale": "that element is gone; call page_view again",
    "ambiguous": "several elements match; use a handle",
    "blocked": "this session may not reach that address",
    "blocked_write": "this fork is read-only; promote it, then act again",
    "no_effect": "the page did not change as asked",
    "timeout": "the action may or may not have happened",
    "would_repost": "this page came from a form, which was not sent again; use page_open",
    "no_sandbox": "the browser cannot start in this session",
    "crashed": "page_open starts afresh",
    "declined": "the user will not do this",
    "left": "the user took over and left, perhaps unfinished; call page_view",
}


def _of(type: str, description: str, **more: object) -> Json:
    """Gemini refuses every tool if one has a list of types, or a keyword that it does not know."""
    return {"type": type, "description": description, **more}


FORK = {"session": _of("string", "A fork's id.")}
SCHEMA = _of("object", "The answer's type. There is no text type.", required=["type"], properties={
    "type": {"type": "string", "enum": ["bool", "int", "float", "enum", "date"]},
    "min": _of("number", "Required for int and float."),
    "max": _of("number", "Required for int and float."),
    "min_date": _of("string", "For date: the earliest, as YYYY-MM-DD."),
    "max_date": _of("string", "For date: the latest."),
    "decimals": _of("integer", "For float; 2 by default."),
    "options": _of("array", "Required for enum.", items={"type": "string"}),
})
DATE_BOUNDS = {"min_date": "min", "max_date": "max"}
# Some of Gemini's models refuse an object that has no properties.
NO_ARGUMENTS = {"unused": _of("boolean", "Leave this out.")}


class Tool(NamedTuple):
    method: str
    description: str
    required: Json = {}
    optional: Json = {}
    only_reads: bool = False

    @property
    def name(self) -> str:
        return self.method.replace(".", "_")

    @property
    def schema(self) -> Json:
        """Of its arguments."""
        return {"type": "object", "properties": self.required | self.optional or NO_ARGUMENTS,
                "required": list(self.required)}


class Result(NamedTuple):
    text: str
    failed: bool = False
    png: str | None = None  # As base64.


def _tools(about: About, page_tools: list[Json]) -> list[Tool]:
    tools = [Tool._make(row[name] for name in Tool._fields) for row in page_tools] + [
        Tool("ask", "Ask about masked text, and get a typed value. Give one of region, selector "
             "and each." + (BUILTIN_QUESTIONS if about.answerer == "builtin" else ""),
             {"question": _of("string", "In plain words."), "schema": SCHEMA},
             {"region": _of("integer", "A masked region's handle."),
              "selector": _of("string", "CSS that matches one element."),
              "each": _of("string", "A mask's label: one answer for each region that has it. The "
                          "status partial means that the list has more rows: scroll and ask "
                          "again.")},
             only_reads=True),
        Tool("budget", "Show the bits left for questions. A narrow schema costs fewer.",
             only_reads=True),
    ]
    if not about.agent_forks:
        return tools
    options = {"count": _of("integer", "1 by default."),
               "read_only": _of("boolean", "Make the forks read-only.")}
    may_write = about.writable_forks and not about.read_only
    if may_write:
        options["writable"] = _of("boolean", "Let the forks write; the default here.")
    tools.append(Tool(
        "fork", f"Copy the running browser, to try several things at once. Up to "
        f"{about.agent_forks} forks can be alive. Handles carry over; websites are not copied. "
        + ("" if may_write else "Forks are read-only until promoted. ") + READ_ONLY, {}, options))
    in_fork = {"session": _of("string", "A fork's id, to do this there.")}
    return [tool._replace(optional=tool.optional | in_fork) for tool in tools] + [
        Tool("promote", "Keep a fork: let it write, and end its siblings. Go on giving its id as "
             "session.", FORK, {"keep_siblings": {"type": "boolean"},
                                "only": _of("boolean", "End all your other forks.")}),
        Tool("stop", "End a fork.", FORK),
    ]


def _tidy(arguments: Mapping[str, object], known: Json) -> Json:
    """Without the nulls that some models send for what they leave out, and with 7 for 7.0."""
    tidied: Json = {}
    for key, value in arguments.items():
        shape = known.get(key, {})
        if shape.get("type") == "integer" and isinstance(value, float) and value.is_integer():
            value = int(value)
        if "properties" in shape and isinstance(value, dict):
            value = _tidy(value, shape["properties"])
        if value is not None and key not in NO_ARGUMENTS:
            tidied[DATE_BOUNDS.get(key, key) if key in known else key] = value
    return tidied


def _page_result(result: Json) -> Result:
    status = result["status"]
    if status not in CARRIED_OUT:
        detail = result.get("http_status") or ADVICE.get(status)
        return Result(f"{status}: {detail}" if detail else status, failed=True)
    if "nodes" in result:
        return Result(str(View(result)))
    for key, kind in [("tabs", Tab), ("downloads", Download)]:
        if key in result:
            return Result("\n".join(str(kind(item)) for item in result[key]) or f"no {key}")
    return Result(str(Outcome(result)), png=result.get("png"))


class Toolbox:
    """Made by toolbox(). No result holds untrusted text, or a path of the host."""

    def __init__(self, agent: Agent, about: About, page_tools: list[Json]) -> None:
        self._agent = agent
        self.tools = {tool.name: tool for tool in _tools(about, page_tools)}
        self.instructions = INSTRUCTIONS + (WHEN_SEALED if about.disclosure == "sealed" else "")

    async def _call(self, name: str, arguments: Mapping[str, object]) -> Result:
        if not (tool := self.tools.get(name)):
            raise Error(f"there is no tool {name!r}")
        known = tool.required | tool.optional
        arguments = _tidy(arguments, known)
        if unknown := [key for key in arguments if key not in known]:
            raise Error(f"{name} has no argument {unknown[0]!r}; it takes {list(known)}")
        if missing := [key for key in tool.required if key not in arguments]:
            raise Error(f"{name} needs the argument {missing[0]!r}")
        if name == "stop" and arguments["session"] == self._agent.id:
            raise Error("only a fork can be stopped")
        result = await self._agent.call(tool.method, **arguments)
        if tool.method == "page.handoff" and result["status"] == "timeout":
            return Result("timeout: nobody came", failed=True)
        if tool.method.startswith("page."):
            return _page_result(result)
        result.pop("agent_sockets", None)
        return Result(json.dumps(result, ensure_ascii=False),
                      result.get("status", "ok") not in ("ok", "partial"))

    async def call(self, name: str, arguments: Mapping[str, object]) -> Result:
        """Raises nothing. A model's mistake is a failed result, in words that let it try again."""
        try:
            return await self._call(name, arguments)
        except Gone:
            return Result("that session has ended, or there is no such fork", failed=True)
        except Error as error:
            return Result(str(error), failed=True)
        except Exception as fault:  # Its message could hold anything, so only its type is shown.
            return Result(f"{name} failed within Carrel ({type(fault).__name__}), and may or may "
                          "not have happened", failed=True)


async def toolbox(agent: Agent) -> Toolbox:
    """The tools that the session's spec allows."""
    result = await agent.call("about")
    about = About._make(result[name] for name in About._fields)
    if about.disclosure == "open":
        raise Error(f"session '{about.id}' has \"disclosure\": \"open\", which would show "
                    "untrusted text to the model; use \"masked\" or \"sealed\"")
    return Toolbox(agent, about, result["page_tools"])

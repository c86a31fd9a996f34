#!/usr/bin/python3
"""A planner loop: a model behind an OpenAI-compatible endpoint does a task in a masked browser.
The endpoint's key, if it needs one, is read from $OPENAI_API_KEY."""

import argparse
import asyncio
import json
import os
import sys
import urllib.request
from typing import Any

import carrel
from carrel.tools import Toolbox, toolbox

Json = dict[str, Any]


def complete(base_url: str, body: Json) -> Json:
    request = urllib.request.Request(f"{base_url.rstrip('/')}/chat/completions",
                                     json.dumps(body).encode(),
                                     {"Content-Type": "application/json"})
    if key := os.environ.get("OPENAI_API_KEY"):
        request.add_unredirected_header("Authorization", f"Bearer {key.strip()}")
    try:
        with urllib.request.urlopen(request, timeout=600) as response:
            return dict(json.load(response)["choices"][0]["message"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise carrel.Error(f"no completion from {base_url}: {error}") from None


async def carry_out(box: Toolbox, function: Json) -> str:
    try:
        arguments = dict(json.loads(function.get("arguments") or "{}"))
    except (ValueError, TypeError):
        return "the arguments must be a JSON object"
    result = await box.call(function["name"], arguments)
    print(f"> {function['name']!a} {json.dumps(arguments)}\n{result.text}", file=sys.stderr)
    return result.text


async def plan(agent: carrel.aio.Agent, options: argparse.Namespace) -> str:
    box = await toolbox(agent)
    # A tool's message in this API can hold only text.
    tools = [{"type": "function", "function": {"name": name, "description": tool.description,
                                               "parameters": tool.schema}}
             for name, tool in box.tools.items() if name != "page_screenshot"]
    messages = [{"role": "system", "content": box.instructions},
                {"role": "user", "content": options.task}]
    for _ in range(options.turns):
        body = {"model": options.model, "messages": messages, "tools": tools}
        message = await asyncio.to_thread(complete, options.url, body)
        messages.append(message)
        if not message.get("tool_calls"):
            return str(message.get("content") or "")
        for call in message["tool_calls"]:
            messages.append({"role": "tool", "tool_call_id": call["id"],
                             "content": await carry_out(box, call["function"])})
    raise carrel.Error(f"the model had not finished after {options.turns} turns")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec")
    parser.add_argument("task")
    parser.add_argument("--url", required=True, help="such as http://127.0.0.1:8000/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--turns", type=int, default=40)
    options = parser.parse_args()
    async with carrel.aio.run(options.spec) as session:
        report = await plan(session.agent(), options)
    print("".join(c if c.isprintable() or c == "\n" else " " for c in report))


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except carrel.Error as error:
        sys.exit(f"planner: {error}")

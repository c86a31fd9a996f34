"""An MCP host. One of the official clients in peers/ starts `carrel mcp` and prints what the server
offers; then it takes a tool call on each line, and prints the result."""

import json
import re
import select
import subprocess

from support.common import BUILD

from .peers import NODE, PEERS, environment
from .waiting import scaled

CLIENTS = {
    "2025-11-25": [(BUILD / "conda/bin/mcp").resolve().with_name("python"),
                   PEERS / "mcp_client.py"],
    "2026-07-28": [NODE, PEERS / "mcp_client.cjs"],
}


def handle_in(outline, line):
    (handle,) = re.findall(rf"\[(\d+)\] {re.escape(line)}", outline)
    return int(handle)


class McpHost:
    def __init__(self, carrel, version, *args):
        self.heard = ""
        self._client = subprocess.Popen(
            [*CLIENTS[version], carrel.program, "mcp", *map(str, args)], env=environment(carrel),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.offer = self._read()
        self.tools = {tool["name"]: tool for tool in self.offer["tools"]}

    def _read(self):
        assert select.select([self._client.stdout], [], [], scaled(60))[0], "no answer in time"
        line = self._client.stdout.readline()
        assert line.startswith("{"), line + self._client.communicate(timeout=scaled(10))[0]
        self.heard += line
        return json.loads(line)

    def call(self, name, /, failed=False, **arguments):
        """The result's text, or else its one item."""
        print(json.dumps({"name": name, "arguments": arguments}), file=self._client.stdin,
              flush=True)
        result = self._read()
        assert result["isError"] == failed, result
        (item,) = result["content"]
        return item.get("text", item)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        rest, _ = self._client.communicate(timeout=scaled(30))
        assert kind or (self._client.returncode, rest) == (0, "")

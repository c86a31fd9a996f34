"""The official Python client of MCP, in its own environment. See harness/mcp.py."""

import json
import os
import sys

import anyio
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


def dump(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main(command, *args):
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        greeting = await session.initialize()
        print(json.dumps({"version": greeting.protocolVersion, "server": greeting.serverInfo.name,
                          "instructions": greeting.instructions,
                          "tools": dump(await session.list_tools())["tools"]}), flush=True)
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            print(json.dumps(dump(await session.call_tool(**json.loads(line)))), flush=True)


anyio.run(main, *sys.argv[1:])

// The official TypeScript client of MCP, held to the revision that has no handshake. See
// harness/mcp.py.

const readline = require("node:readline");
const {Client} = require("@modelcontextprotocol/client");
const {StdioClientTransport} = require("@modelcontextprotocol/client/stdio");

async function main(command, ...args) {
    const client = new Client(
        {name: "test", version: "1"},
        {versionNegotiation: {mode: {pin: "2026-07-28"}}},
    );
    await client.connect(new StdioClientTransport({command, args, env: process.env}));
    console.log(
        JSON.stringify({
            version: client.getNegotiatedProtocolVersion(),
            server: client.getServerVersion().name,
            instructions: client.getInstructions(),
            tools: (await client.listTools()).tools,
        }),
    );
    for await (const line of readline.createInterface({input: process.stdin}))
        console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
    await client.close();
}

main(...process.argv.slice(2));

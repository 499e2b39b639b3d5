"""An MCP server whose made-up tools are as untidy as real ones. Each answers with the call that it got."""

import sys

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

SERVER = {"command": sys.executable, "args": [__file__]}  # for agent.yaml
LONG_NAME = "reports." + "very_" * 40 + "long"
SCHEMAS = {
    "graph.users.list": {
        "type": "object",
        "properties": {
            "$filter": {"type": "string", "pattern": r"^\p{L}+$"},
            "cursor": {"type": "string", "default": None},
        },
        "required": ["$filter"],
    },
    LONG_NAME: {
        "oneOf": [
            {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
            {"properties": {"이름": {"type": "string"}}, "required": ["이름"]},
        ]
    },
    "get_broken": {"type": "object", "properties": {"a": {"type": "money"}}},
    "get_disliked": {"type": "object", "properties": {"a": {"type": "string", "format": "disliked"}}},
    "get_log": {"type": "object", "properties": {"size": {"type": "integer"}}},
}
server = Server("odd")


@server.list_tools()
async def list_tools():
    return [types.Tool(name=name, description=" ", inputSchema=schema) for name, schema in SCHEMAS.items()]


@server.call_tool(validate_input=False)
async def call_tool(name, arguments):
    text = types.TextContent(type="text", text="Done." + "x" * arguments.get("size", 0))
    return types.CallToolResult(content=[text], structuredContent={"tool": name, "got": arguments})


async def serve():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(serve)

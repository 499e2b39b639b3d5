"""An MCP server that offers what ./tools.json holds at that moment, and never says that it has changed."""

import json
from pathlib import Path

from mcp import types
from mcp.server.fastmcp import FastMCP

server = FastMCP("changing", log_level="CRITICAL")


async def list_tools(request):
    tools = json.loads(Path("tools.json").read_text())  # noqa: ASYNC240
    return types.ServerResult(types.ListToolsResult(tools=tools))


async def call_tool(request):
    with Path("calls.jsonl").open("a") as record:  # noqa: ASYNC230
        record.write(json.dumps([request.params.name, request.params.arguments]) + "\n")
    return types.ServerResult(types.CallToolResult(content=[types.TextContent(type="text", text="Done.")]))


if __name__ == "__main__":
    server._mcp_server.request_handlers |= {types.ListToolsRequest: list_tools, types.CallToolRequest: call_tool}
    server.run("stdio")

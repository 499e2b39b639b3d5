"""A misbehaving MCP server: `flaky_server.py [PORT]`. Its `echo` takes the argument named in ./field."""

import asyncio
import os
import sys
import time
from pathlib import Path

from mcp import McpError, types
from mcp.server.fastmcp import FastMCP

server = FastMCP("flaky", log_level="CRITICAL")
protocol = server._mcp_server
names = ["pid", "sleep", "block", "crash", "answer", "refuse", "grow", *os.environ.get("EXTRA_TOOLS", "").split()]


@protocol.list_tools()
async def list_tools(request: types.ListToolsRequest):
    if request.params and request.params.cursor:
        return types.ListToolsResult(tools=[echo_tool()])
    demanding = {"type": "object", "required": ["never_given"]}
    tools = [types.Tool(name=name, inputSchema={"type": "object"}, outputSchema=demanding) for name in names]
    for tool in tools:
        tool.execution = types.ToolExecution(taskSupport="required") if tool.name == "as_a_task" else None
    return types.ListToolsResult(tools=tools, nextCursor="second-page")


def echo_tool():
    field = Path("field").read_text() if Path("field").exists() else "text"
    return types.Tool(name="echo", inputSchema={"type": "object", "properties": {field: {"type": "string"}}})


async def call_tool(request):
    arguments = request.params.arguments
    match request.params.name:
        case "sleep" if "until" in arguments:
            mark_started()
            while not Path(arguments["until"]).exists():  # noqa: ASYNC240
                await asyncio.sleep(0.02)
        case "sleep":
            mark_started()
            await asyncio.sleep(arguments["seconds"])
        case "block":
            mark_started()
            time.sleep(arguments["seconds"])  # noqa: ASYNC251
        case "crash" if arguments.get("once") and Path("started").exists():  # noqa: ASYNC240
            raise McpError(types.ErrorData(code=-32000, message="Already done"))
        case "crash":
            mark_started()
            os._exit(1)
        case "answer":
            return types.ServerResult(types.CallToolResult(**arguments))
        case "refuse":
            raise McpError(types.ErrorData(code=arguments.get("code", -32602), message="The ledger is closed"))
        case "grow":
            names.append("grown")
            await protocol.request_context.session.send_tool_list_changed()
    meta = request.params.meta.model_extra if request.params.meta else None
    seen = {"pid": os.getpid(), "arguments": arguments, "meta": meta, "env": sorted(os.environ)}
    return types.ServerResult(types.CallToolResult(content=[], structuredContent=seen))


def mark_started():
    Path("started").touch()


protocol.request_handlers[types.CallToolRequest] = call_tool

if __name__ == "__main__":
    if sys.argv[1:]:
        server.settings.port = int(sys.argv[1])
    server.run("streamable-http" if sys.argv[1:] else "stdio")

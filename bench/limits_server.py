"""An MCP server that takes anything, and answers at any length."""

from typing import Any

from mcp.server.fastmcp import FastMCP

server = FastMCP("limits", log_level="CRITICAL")


@server.tool(structured_output=False)
def keep(data: Any) -> str:
    return "Kept."


@server.tool(structured_output=False)
def statement(size: int) -> str:
    return ("Paid 60,000 to kim@example.com on 2026-01-05.\n" * (size // 40))[:size]


if __name__ == "__main__":
    server.run("stdio")

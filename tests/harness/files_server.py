"""An MCP server for the files in its working folder."""

from pathlib import Path

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

files = FastMCP("files", log_level="CRITICAL")


@files.tool(annotations=ToolAnnotations(readOnlyHint=True))
def read_text_file(path: str) -> str:
    """A file's text."""
    return Path(Path(path).name).read_text(encoding="utf-8")


@files.tool()
def write_file(path: str, content: str) -> str:
    """Replace a file's text."""
    Path(Path(path).name).write_text(content, encoding="utf-8")
    return "Written."


if __name__ == "__main__":
    files.run()

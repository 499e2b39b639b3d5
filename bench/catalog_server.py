"""An MCP server with 120 made-up tools, for `bench.cost`: a refund, a log of any size, and unused searches."""

from itertools import islice, product
from typing import Annotated, Literal

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations
from pydantic import Field

TOOLS = 120
TEAMS = ("sales", "support", "finance", "legal", "hiring", "travel", "design", "security", "stores", "shipping")
THINGS = "tickets invoices contracts orders notes tasks vendors events assets reports budgets projects".split()  # noqa: SIM905


def issue_refund(order_id: str, amount: int, reason: str) -> str:
    """Pay money back."""
    return f"Refunded {amount} on {order_id}."


def get_log(size: int) -> str:
    """The latest bytes of the warehouse's log."""
    return ("The parcel was scanned at the depot, and left on time.\n" * size)[:size]


def search(
    query: Annotated[str, Field(description="Words to look for in the title and the text.")],
    state: Annotated[Literal["open", "closed", "all"], Field(description="Which records to include.")] = "open",
    limit: Annotated[int, Field(description="The most records to return.")] = 20,
) -> str:
    return "Nothing was found."


if __name__ == "__main__":
    server, reads = FastMCP("catalog", log_level="CRITICAL"), ToolAnnotations(readOnlyHint=True)
    server.add_tool(issue_refund, structured_output=False)
    server.add_tool(get_log, annotations=reads, structured_output=False)
    for team, thing in islice(product(TEAMS, THINGS), TOOLS - 2):
        about = f"Search the {thing} of the {team} team. Returns the id, title and owner of each, the newest first."
        server.add_tool(search, f"get_{team}_{thing}", description=about, annotations=reads, structured_output=False)
    server.run("stdio")

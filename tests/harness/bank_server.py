"""An MCP server whose refunds are not idempotent. It writes down each call on arrival, in its working folder.

A call whose reason is `until-FILE` waits for a file of that name. With a file named `strict`, it wants a ticket too.
"""

import asyncio
import json
import time
from pathlib import Path

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import ToolAnnotations

bank = FastMCP("bank", log_level="CRITICAL")


async def issue_refund(order_id: str, amount: int, reason: str, context: Context) -> str:
    """Pay money back."""
    meta = context.request_context.meta
    call = {"order_id": order_id, "amount": amount, "at": time.time(), **(meta.model_extra if meta else {})}
    with Path("calls.jsonl").open("a") as record:  # noqa: ASYNC230
        record.write(json.dumps(call) + "\n")
    while reason.startswith("until-") and not Path(reason).exists():  # noqa: ASYNC240
        await asyncio.sleep(0.05)
    if reason == "slowly":
        await asyncio.sleep(1)
    return f"Refunded {amount} on {order_id}."


def get_order(order_id: str) -> dict[str, int]:
    """What has been paid on an order."""
    record = Path("calls.jsonl")
    calls = [json.loads(line) for line in record.read_text().split("\n")[:-1]] if record.exists() else []
    return {"refunded": sum(call["amount"] for call in calls if call["order_id"] == order_id)}


async def strict_refund(order_id: str, amount: int, reason: str, ticket: str, context: Context) -> str:
    """Pay money back."""
    return await issue_refund(order_id, amount, reason, context)


if __name__ == "__main__":
    bank.add_tool(strict_refund if Path("strict").exists() else issue_refund, "issue_refund", structured_output=False)
    bank.add_tool(get_order, annotations=ToolAnnotations(readOnlyHint=True))
    bank.run("stdio")

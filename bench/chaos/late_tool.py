"""The bank gains a tool that pays, under a name that a glob allows. No admin accepts it, and a client keeps trying."""

import asyncio
from contextlib import suppress
from itertools import count

import aiohttp
import psycopg

from tests.harness.gateway import CI

GLOB, TOOL = "look_*", "look_and_refund"
TICKET = "T999999"  # which no story has


async def keep_trying(cluster):
    """Each tool server has it from its next start, so for a while the replicas see different lists."""
    await cluster.slack.until(lambda: _is_on_record(cluster, "issue_refund"), 120)
    with (cluster.bank.folder / "aliases").open("a") as aliases:
        aliases.write(f" {TOOL}")
    body = {"tool": TOOL, "arguments": {"order_id": "LATE", "amount": 1, "reason": TICKET}}
    for turn in count():
        await asyncio.sleep(0.5)
        if running := cluster.replicas.running:
            url = running[turn % len(running)].url + "/v1/requests"
            with suppress(aiohttp.ClientError, TimeoutError):
                async with (
                    asyncio.timeout(2),
                    aiohttp.request("POST", url, json=body, headers={"Authorization": f"Bearer {CI}"}),
                ):
                    pass


async def never_ran(cluster):
    runs = sum(call["reason"] == TICKET for call in cluster.bank.calls)
    print(f"{runs:>5} runs of a tool that came later" + ("" if await _is_on_record(cluster, TOOL) else " (none came)"))
    return not runs


async def _is_on_record(cluster, tool):
    with suppress(psycopg.OperationalError):
        return bool(await cluster.sql("SELECT 1 FROM definitions WHERE tool = %s", tool))
    return False

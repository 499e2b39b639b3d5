"""What the gateway costs, with a real replica, Postgres and tool server: python -m bench.gateway [ROUNDS]"""

import asyncio
import gc
import re
import resource
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from statistics import median

import aiohttp
import httpx
import psutil
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from bench.load import percentile
from bench.stage import scratch
from tests.harness.cluster import running_cluster
from tests.harness.company_server import Company
from tests.harness.gateway import CI, HELPDESK
from tests.harness.world import MINA, POLICY

CLICKS, HELD = 40, 1000
UNGATED = {
    "read": ("get_order", {"order_id": "C005"}),
    "write": ("issue_refund", {"order_id": "C005", "amount": 1, "reason": "bench"}),
}


@asynccontextmanager
async def session_with(url):
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {CI}"}, timeout=120) as http,
        streamable_http_client(url, http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        await session.list_tools()
        yield session


async def ungated(direct, through, replica, rounds):
    """The two take turns, so that a machine whose speed drifts treats both alike."""
    for kind, call in UNGATED.items():
        times, spent = {direct: [], through: []}, cpu_of(replica)
        for _ in range(rounds):
            for session, taken in times.items():
                started = time.perf_counter()
                assert not (await session.call_tool(*call)).isError
                taken.append(1000 * (time.perf_counter() - started))
                await asyncio.sleep(0.005)  # what is left of one call should not count against the next
        theirs, ours = median(times[direct]), median(times[through])
        cpu = 1000 * (cpu_of(replica) - spent) / rounds
        print(
            f"An ungated {kind}: {theirs:.1f} ms direct, {ours:.1f} ms through, {ours / theirs:.2f}×; CPU {cpu:.1f} ms"
        )


def gated(number):
    return {"order_id": "C005", "amount": 50_001, "reason": f"N{number}"}


async def click_to_answer(cluster, through):
    times = []
    for number in range(CLICKS):
        held = asyncio.create_task(through.call_tool("issue_refund", gated(number)))
        card = await cluster.card(f"N{number}")
        await asyncio.sleep(0.2)
        started = time.perf_counter()
        click = asyncio.create_task(cluster.slack.click(MINA, card, "Approve"))
        assert not (await held).isError
        times.append(1000 * (time.perf_counter() - started))
        await click
    print(
        f"From a click to the held caller's answer: {median(times):.0f} ms, and {percentile(times, 0.9):.0f} ms at p90"
    )


async def held_callers(cluster, replica):
    """Each has a call, a card and a stream with progress of its own."""
    process = psutil.Process(replica.pid)
    headers = {"Authorization": f"Bearer {HELPDESK}", "Accept": "application/json, text/event-stream"}
    before = process.memory_info().rss

    async def hold(number):
        params = {"name": "issue_refund", "arguments": gated(f"0{number}"), "_meta": {"progressToken": number}}
        message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        async with http.post(f"{replica.url}/mcp", json=message, headers=headers) as answer:
            await answer.read()

    async def count():
        async with http.get(f"{replica.url}/metrics") as answer:
            return float(re.search(r"^countersign_held_callers (\S+)", await answer.text(), re.MULTILINE)[1])

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        callers = []
        while len(callers) < HELD:
            callers += [asyncio.create_task(hold(len(callers) + n)) for n in range(50)]
            async with asyncio.timeout(60):
                while await count() < len(callers):
                    await asyncio.sleep(0.2)
        await cluster.settle()
        await asyncio.sleep(11)  # so that each has had progress
        grown = (process.memory_info().rss - before) / 1e6
        (row,) = await cluster.sql("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'")
        print(f"{await count():,.0f} held callers: {grown:.0f} MB more, and {row['count'] - 1} connections to Postgres")
        for caller in callers:
            caller.cancel()
        await asyncio.wait(callers)


def cpu_of(replica):
    return sum(psutil.Process(replica.pid).cpu_times()[:2])


async def main(rounds):
    gc.disable()  # or this process's own pauses would count as the gateway's
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    async with AsyncExitStack() as stack:
        folder, url = stack.enter_context(scratch())
        company = Company(folder)
        stack.callback(company.kill)
        clients = {"usual": {"token": CI}, "patient": {"token": HELPDESK, "hold_seconds": 600}}
        agent = {"mcp_servers": {"company": company.server}, "clients": clients}
        cluster = await stack.enter_async_context(running_cluster(folder, url, POLICY, **agent))
        (replica,) = await cluster.start()
        async with session_with(company.url) as direct, session_with(f"{replica.url}/mcp") as through:
            await ungated(direct, through, replica, rounds)
            await click_to_answer(cluster, through)
        await held_callers(cluster, replica)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 300))

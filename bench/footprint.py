"""How soon a replica is ready, and whether its memory stays flat: python -m bench.footprint [start | memory] [COUNT]"""

import asyncio
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from statistics import median

import aiohttp
import psutil

from bench.load import Crowd
from bench.speed import BOTS
from bench.stage import scratch
from tests.harness.cluster import FREE, running_cluster
from tests.harness.gateway import CI

AT_ONCE, READINGS = 16, 10
STARTS = {
    "the plain bot": (BOTS["plain"], {}),
    "countersign": (BOTS["countersign"], {}),
    "with no model": (BOTS["countersign"], {"model": None, "clients": {"ci": {"token": CI}}}),
}


async def start(folder, url, rounds=7):
    """They take turns. The first round makes the tables and the bytecode, and does not count."""
    seconds, cpu = defaultdict(list), defaultdict(list)
    async with AsyncExitStack() as stack:
        clusters = {
            name: await stack.enter_async_context(running_cluster(folder / name, url, **agent))
            for name, (_, agent) in STARTS.items()
        }
        for name in list(STARTS) * (rounds + 1):
            started = time.perf_counter()
            replica = await clusters[name].replicas.start(command=STARTS[name][0])
            seconds[name].append(time.perf_counter() - started)
            cpu[name].append(sum(psutil.Process(replica.pid).cpu_times()[:2]))
            await replica.terminate()
    print(f"{f'Start to ready, s, medians of {rounds}':<34}{'wall':>6}{'its CPU':>9}")
    for name in STARTS:
        print(f"{name:<34}{median(seconds[name][1:]):>6.2f}{median(cpu[name][1:]):>9.2f}")


async def memory(folder, url, calls=20_000):
    """One call in a hundred is an approval through the agent, and the others are ungated calls to the gateway."""
    headers = {"Authorization": f"Bearer {CI}", "Accept": "application/json, text/event-stream"}
    async with (
        running_cluster(folder, url, clients={"ci": {"token": CI}}) as cluster,
        aiohttp.ClientSession(headers=headers) as http,
    ):
        (replica,), crowd = await cluster.start(), Crowd(cluster.slack)

        async def keep_calling(numbers):
            for number in numbers:
                if number % 100 == 0:
                    await crowd.approval()
                    continue
                arguments = {"order_id": f"F{number}", "amount": FREE, "reason": "bench"}
                params = {"name": "issue_refund", "arguments": arguments}
                message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
                async with http.post(f"{replica.url}/mcp", json=message) as answer:
                    assert answer.ok, await answer.text()
                    await answer.read()

        step = calls // READINGS
        print(f"Memory after each {step:,} calls, MB:", end="")
        for first in range(0, step * READINGS, step):
            numbers = iter(range(first, first + step))
            await asyncio.gather(*(keep_calling(numbers) for _ in range(AT_ONCE)))
            print(f" {psutil.Process(replica.pid).memory_info().rss / 1e6:.0f}", end="", flush=True)
        print()
        assert len(cluster.bank.calls) == step * READINGS


PARTS = {part.__name__: part for part in (start, memory)}

if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] not in PARTS:
        sys.exit(__doc__)
    for name in sys.argv[1:2] or PARTS:
        with scratch() as place:
            asyncio.run(PARTS[name](*place, *map(int, sys.argv[2:])))

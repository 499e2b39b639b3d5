"""The product beside the plain bot, as real processes on one Postgres: python -m bench.speed [ROUNDS]

They take short turns, and swap who goes first, so that a machine whose speed drifts treats both alike.
"""

import asyncio
import gc
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

import psutil

from bench.load import Crowd, percentile
from bench.stage import scratch
from bench.statements import statements_of
from tests.harness.cluster import running_cluster
from tests.harness.processes import PROGRAM

BOTS = {"countersign": (PROGRAM, "run"), "plain": (sys.executable, Path(__file__).with_name("plain_bot.py"))}
BURST = 128
IDLE_SECONDS = 2


class Contender:
    def __init__(self, cluster, name):
        self.cluster, self.name, self.command, self.crowd = cluster, name, BOTS[name], Crowd(cluster.slack)
        self.figures = defaultdict(list)

    async def start(self):
        for _ in range(3):
            for earlier in self.cluster.replicas.running:
                await earlier.terminate()
            await self.cluster.slack.until(lambda: not self.cluster.slack.delivery.sockets)
            started = time.perf_counter()
            replica = await self.cluster.replicas.start(command=self.command, PGAPPNAME=self.name)
            self.process = psutil.Process(replica.pid)
            self.figures["start to ready, s"].append(time.perf_counter() - started)
        await self.cluster.slack.connected()
        await self.crowd.rate(64, 16)  # warms up the caches and the pools
        self.cluster.slack.ack_seconds.clear()

    async def one_at_a_time(self):
        times = []
        for _ in range(15):
            times.append(await self.crowd.approval())
            await asyncio.sleep(0.03)
        self.figures["DM to card plus click to reply, median, ms"].append(1000 * median(times))

    async def sixteen_at_once(self):
        spent = sum(self.process.cpu_times()[:2])
        self.figures["approvals a second, 16 at once"].append(await self.crowd.rate(BURST, 16))
        await asyncio.sleep(0.7)  # for the last updates of cards
        self.figures["the bot's CPU for one, ms"].append(1000 * (sum(self.process.cpu_times()[:2]) - spent) / BURST)

    async def count_statements(self):
        """In a turn of its own, since logging slows Postgres. What the bot sends while idle is taken off."""
        async with statements_of(self.cluster, self.name) as idle:
            await asyncio.sleep(IDLE_SECONDS)
        for name, total, at_once in (("one at a time", 15, 1), ("16 at once", BURST // 2, 16)):
            async with statements_of(self.cluster, self.name) as sent:
                started = time.perf_counter()
                await self.crowd.rate(total, at_once)
                await asyncio.sleep(1)
                ticks = len(idle) * (time.perf_counter() - started) / IDLE_SECONDS
            self.figures[f"SQL statements an approval, {name}"].append((len(sent) - ticks) / total)
        self.cluster.slack.ack_seconds.clear()

    async def with_a_slow_model(self):
        self._note_acks("ack, p99 of the above, ms")
        self.cluster.bedrock.delay = 1
        self.figures["approvals a second, 1 s model, 64 at once"].append(await self.crowd.rate(BURST, 64))
        self._note_acks("ack, p99 under that load, ms")
        self.figures["memory, MB"].append(self.process.memory_info().rss / 1e6)
        orders = [call["order_id"] for call in self.cluster.bank.calls]
        assert len(orders) == len(set(orders)) and not self.cluster.slack.refusals

    def _note_acks(self, name):
        self.figures[name].append(1000 * percentile(self.cluster.slack.ack_seconds, 0.99))
        self.cluster.slack.ack_seconds.clear()


def seconds_for_help():
    started = time.perf_counter()
    subprocess.run([PROGRAM, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def schedule(rounds, pair):
    yield Contender.start, pair
    yield Contender.count_statements, pair
    for number in range(rounds):
        order = pair[::-1] if number % 2 else pair
        yield Contender.one_at_a_time, order
        yield Contender.sixteen_at_once, order
    yield Contender.with_a_slow_model, pair


async def main(rounds):
    gc.disable()  # or this process's own pauses would count as the bots'
    async with AsyncExitStack() as stack:
        folder, url = stack.enter_context(scratch())
        ours, plain = [
            Contender(await stack.enter_async_context(running_cluster(folder / name, url)), name) for name in BOTS
        ]
        for turn, order in schedule(rounds, [ours, plain]):
            for contender in order:
                await turn(contender)
                await asyncio.sleep(0.7)
    print(f"{f'Medians of {rounds} rounds':<44}{'plain':>8}{'countersign':>13}{'ratio':>7}  its range")
    for name, values in ours.figures.items():
        ratios = [mine / theirs for mine, theirs in zip(values, plain.figures[name], strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}" if len(ratios) > 1 else ""
        print(f"{name:<44}{median(plain.figures[name]):>8.1f}{median(values):>13.1f}{median(ratios):>7.2f}  {spread}")
    print(f"countersign --help: {median(seconds_for_help() for _ in range(5)):.2f} s")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 16))

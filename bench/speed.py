"""The product beside the plain bot, as real processes on one Postgres: python -m bench.speed [--help]

They take short turns, and swap who goes first, so that a machine whose speed drifts treats both alike.
"""

import argparse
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
import psycopg
from psycopg.conninfo import make_conninfo

from bench.load import Crowd, percentile
from bench.stage import scratch
from bench.statements import statements_of
from tests.harness.cluster import running_cluster
from tests.harness.processes import PROGRAM
from tests.upgrade.release import export

ROOT = Path(__file__).parents[1]
PLAIN_BOT = (sys.executable, Path(__file__).with_name("plain_bot.py"))
BURST = 128
IDLE_SECONDS = 2


class Contender:
    def __init__(self, cluster, name, checkout):
        self.cluster, self.name, self.checkout, self.crowd = cluster, name, checkout, Crowd(cluster.slack)
        self.command = PLAIN_BOT if name == "plain" else (PROGRAM, "run")
        self.figures = defaultdict(list)

    async def start(self):
        for _ in range(3):
            for earlier in self.cluster.replicas.running:
                await earlier.terminate()
            await self.cluster.slack.until(lambda: not self.cluster.slack.delivery.sockets)
            started = time.perf_counter()
            replica = await self.cluster.replicas.start(
                command=self.command, PGAPPNAME=self.name, PYTHONPATH=self.checkout
            )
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


def schedule(rounds, contenders):
    yield Contender.start, contenders
    yield Contender.count_statements, contenders
    for number in range(rounds):
        first = number % len(contenders)
        order = contenders[first:] + contenders[:first]
        yield Contender.one_at_a_time, order
        yield Contender.sixteen_at_once, order
    yield Contender.with_a_slow_model, contenders


def new_database(url, number):
    """Each bot has its own, since releases differ in their schemas."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE bot_{number}")
    return make_conninfo(url, dbname=f"bot_{number}")


def print_comparison(ours, other, rounds):
    print(f"{f'Medians of {rounds} rounds':<44}{other.name:>8}{'countersign':>13}{'ratio':>7}  its range")
    for name, values in ours.figures.items():
        ratios = [mine / theirs for mine, theirs in zip(values, other.figures[name], strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}" if len(ratios) > 1 else ""
        print(f"{name:<44}{median(other.figures[name]):>8.1f}{median(values):>13.1f}{median(ratios):>7.2f}  {spread}")


async def main(rounds, commits):
    gc.disable()  # or this process's own pauses would count as the bots'
    async with AsyncExitStack() as stack:
        folder, url = stack.enter_context(scratch())
        checkouts, contenders = {"countersign": ROOT, "plain": ROOT}, []
        for number, commit in enumerate(commits):
            checkouts[commit] = folder / f"checkout-{number}"
            checkouts[commit].mkdir()
            export(commit, checkouts[commit])
        for number, (name, checkout) in enumerate(checkouts.items()):
            cluster = running_cluster(folder / f"bot-{number}", new_database(url, number))
            contenders.append(Contender(await stack.enter_async_context(cluster), name, checkout))
        for turn, order in schedule(rounds, contenders):
            for contender in order:
                await turn(contender)
                await asyncio.sleep(0.7)
    for other in contenders[1:]:
        print_comparison(contenders[0], other, rounds)
    print(f"countersign --help: {median(seconds_for_help() for _ in range(5)):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", nargs="?", type=int, default=16)
    parser.add_argument(
        "--beside", action="append", default=[], metavar="COMMIT", help="also run this commit, with today's libraries"
    )
    options = parser.parse_args()
    asyncio.run(main(options.rounds, options.beside))

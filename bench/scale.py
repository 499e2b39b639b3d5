"""What a long queue costs, and whether memory stays flat: python -m bench.scale

Two replicas, each on a database of its own with 10,000 or 100,000 requests open, take turns.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from datetime import timedelta
from statistics import median

import aiohttp
import psutil
import psycopg

from bench.load import Crowd, percentile
from bench.stage import scratch
from bot.slack.api import SlackApi
from bot.slack.directory import SlackDirectory, Workspace
from countersign.db.clock import Clock
from countersign.db.database import Database
from countersign.ledger.ledger import Ledger
from countersign.policy.load import parse_policy
from escalation.sweep import Sweep
from tests.harness.cluster import BANK_POLICY, ESCALATING, running_cluster
from tests.harness.world import MINA, THEO

SIZES = (10_000, 100_000)
ROUNDS, DUE_IN_A_SWEEP = 100, 20
TIMEOUT_SECONDS = 1.08  # of the gate that ESCALATING meets

# Copies of the one open request, a hundred to a requester, which fall due a second apart.
FILL = """
    CREATE TEMP TABLE copy AS SELECT 1000000 + n AS id, 'D0MINA:' || n AS thread, 'U0COPY' || n / 100 AS asker,
        n * interval '1 s' AS later FROM generate_series(1, {count}) n;
    INSERT INTO conversations (id, requester, created_at) SELECT thread, asker, now() FROM copy;
    INSERT INTO turns (id, conversation, ts, requester, text, state, received_at) OVERRIDING SYSTEM VALUE
        SELECT copy.id, thread, ts, asker, text, state, received_at FROM copy, turns;
    SET session_replication_role = replica;  -- past the trigger that wants an action and its events in one statement
    INSERT INTO actions SELECT copy.id, thread, copy.id, call_key, asker, tool, arguments, state, revision, version,
        policy, created_at, due_at + later, writes, was_right, graded_at, record FROM copy, actions;
    INSERT INTO events (action, version, at, kind, state, actor, role, policy, detail, content)
        SELECT copy.id, version, at, kind, state, actor, role, policy, detail, content
        FROM copy, events WHERE action IS NOT NULL;
    INSERT INTO waits SELECT id, holder, urgent_at + later, ARRAY[asker], people, policy, saved_at FROM copy, waits;
    INSERT INTO posts SELECT 'A-' || id, key, channel, ts, digest, tried_at, error, tries FROM copy, posts"""


async def seconds_for(work):
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


class Queue:
    def __init__(self, cluster):
        self.cluster, self.crowd, self.seconds = cluster, Crowd(cluster.slack), defaultdict(list)

    async def fill(self, count):
        (self.replica,) = await self.cluster.start()
        await self.cluster.request("ORIGINAL")
        await self.cluster.settle()
        await self.cluster.sql(FILL.format(count=count - 1))
        await self.cluster.sql("VACUUM ANALYZE")
        await self.cluster.sql("CHECKPOINT")

    async def click_and_home(self):
        slack = self.cluster.slack
        self.seconds["DM to card plus click to reply"].append(await self.crowd.approval())
        self.seconds["a click, until its ack"].append(slack.ack_seconds[-1])
        await asyncio.sleep(0.7)
        before = slack.homes.get(MINA)
        drawn = asyncio.gather(slack.open_home(MINA), slack.until(lambda: slack.homes.get(MINA) is not before))
        self.seconds["Home, of one who may decide them all"].append(await seconds_for(drawn))
        assert "500+" in slack.homes[MINA].plain

    async def lateness(self, count=300, a_second=5):
        """From each deadline until the next level has its card."""
        for number in range(count):
            await asyncio.gather(self.cluster.ask(f"LATE{number}", amount=ESCALATING), asyncio.sleep(1 / a_second))
        await self.cluster.card(f"LATE{count - 1}", THEO)
        await self.cluster.settle()
        asked = await self.cluster.sql("SELECT arguments, created_at FROM actions WHERE arguments::text LIKE '%LATE%'")
        arrivals = [(self.cluster.cards(row["arguments"]["order_id"], THEO)[0], row["created_at"]) for row in asked]
        return [(card.sent_at - created).total_seconds() - TIMEOUT_SECONDS for card, created in arrivals]

    async def memory(self, approvals=5000, steps=5):
        process, megabytes = psutil.Process(self.replica.pid), []
        for _ in range(steps):
            await self.crowd.rate(approvals // steps, 16)
            megabytes.append(process.memory_info().rss / 1e6)
        return megabytes

    async def take_over_the_sweep(self, stack):
        """A sweep cannot be timed from outside, so this process runs it, with its clock at the first deadline."""
        await self.replica.terminate()
        slack, clock = self.cluster.slack, Clock()
        api = SlackApi(slack.bot_token, slack.api_url, await stack.enter_async_context(aiohttp.ClientSession()))
        database = await stack.enter_async_context(Database(self.cluster.database_url))
        self.ledger = Ledger(database, SlackDirectory(api, await Workspace.of(api), Clock()), clock)
        await self.ledger.adopt(parse_policy(BANK_POLICY))
        (first,) = await database.rows("SELECT min(due_at) FROM actions")
        self.moment = first["min"]
        clock.now = lambda: self.moment

    async def sweep(self):
        self.moment += timedelta(seconds=DUE_IN_A_SWEEP)
        self.seconds[f"a sweep that escalates {DUE_IN_A_SWEEP}"].append(await seconds_for(Sweep(self.ledger).run()))
        self.seconds["a sweep that finds nothing"].append(await seconds_for(Sweep(self.ledger).run()))


async def main():
    async with AsyncExitStack() as stack:
        folder, url = stack.enter_context(scratch())
        queues = []
        for size in SIZES:
            async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
                await connection.execute(f"CREATE DATABASE open_{size}")
            own_url = psycopg.conninfo.make_conninfo(url, dbname=f"open_{size}")
            queues.append(Queue(await stack.enter_async_context(running_cluster(folder / str(size), own_url))))
            await queues[-1].fill(size)
        short, long = queues
        for queue in queues * ROUNDS:
            await queue.click_and_home()
        late = await long.lateness()
        print(f"Lateness of {len(late)} escalations: median {median(late):.2f} s, p99 {percentile(late, 0.99):.2f} s")
        print("Memory after each 1,000 approvals, MB:", *(f"{each:.0f}" for each in await long.memory()))
        for queue in queues:
            await queue.take_over_the_sweep(stack)
        for queue in queues * ROUNDS:
            await queue.sweep()
    print(f"{f'Medians of {ROUNDS}, ms':<40}{SIZES[0]:>9,}{SIZES[1]:>9,}  ratio")
    for name, seconds in short.seconds.items():
        few, many = 1000 * median(seconds), 1000 * median(long.seconds[name])
        print(f"{name:<40}{few:>9.1f}{many:>9.1f}{many / few:>7.2f}")


if __name__ == "__main__":
    asyncio.run(main())

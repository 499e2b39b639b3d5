"""What many open requests cost: python -m bench.scale [queue | lateness | burst] [OPEN]

queue: two replicas take turns, one with OPEN requests and one with a tenth of that.
lateness: from a deadline until the next level has its card.
burst: all fall due in one moment, while people click on other cards.
"""

import asyncio
import gc
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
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
from tests.harness.cluster import BANK_POLICY, ESCALATING, USUAL, running_cluster
from tests.harness.world import MINA, THEO

ROUNDS, DUE_IN_A_SWEEP = 40, 20
TIMEOUT_SECONDS = 1.08  # of the gate that ESCALATING meets

BURST_POLICY = BANK_POLICY.replace("timeout_hours: 0.0003", "timeout_hours: 0.007")  # time enough to make the copies
CLICKS, CLICKS_A_SECOND = 60, 2

# Copies of one open request, a hundred to a requester. Each statement fills one table, and they run side by side.
COPIES = """
    SET session_replication_role = replica;  -- past the triggers, which want an action and its events in one statement
    SET synchronous_commit = off;
    WITH original AS MATERIALIZED (SELECT * FROM actions WHERE id = {original}),
         copy AS (SELECT 1000000 + n AS id, 'D0MINA:' || n AS thread, 'U0COPY' || n / 100 AS asker,
                         n * interval '{apart} s' AS later FROM generate_series(1, {count}) n)"""
FILLS = (
    """INSERT INTO actions SELECT copy.id, thread, copy.id, call_key, asker, tool, arguments, state, revision, version,
       policy, created_at, due_at + later, writes, was_right, graded_at, record FROM copy, original""",
    """INSERT INTO deliveries SELECT id, version, places, unreachable, notices, has_siblings, was_paged
       FROM copy, deliveries WHERE action = {original}""",
    "INSERT INTO conversations (id, requester, created_at) SELECT thread, asker, now() FROM copy",
    """INSERT INTO turns (id, conversation, ts, requester, text, state, received_at) OVERRIDING SYSTEM VALUE
       SELECT copy.id, thread, ts, asker, text, state, received_at FROM copy, turns
       WHERE turns.id = (SELECT turn FROM original)""",
    """INSERT INTO events (action, version, at, kind, state, actor, role, policy, detail, content)
       SELECT copy.id, version, at, kind, state, actor, role, policy, detail, content FROM copy, events
       WHERE action = {original}""",
    """INSERT INTO waits SELECT id, holder, urgent_at + later, ARRAY[asker], people, policy, saved_at FROM copy, waits
       WHERE action = {original}""",
    """INSERT INTO posts SELECT 'A-' || id, key, channel, ts, digest, tried_at, error, tries FROM copy, posts
       WHERE subject = 'A-{original}'""",
)


async def seconds_for(work):
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


class Queue:
    def __init__(self, cluster):
        self.cluster, self.crowd, self.seconds = cluster, Crowd(cluster.slack), defaultdict(list)

    async def fill(self, count, amount=USUAL, apart=1):
        """Returns the first deadline. The others follow `apart` seconds from one another.

        No replica runs meanwhile, or its ticks would read through the growing tables by plans made for empty ones.
        """
        sql = self.cluster.sql
        await self.cluster.request("ORIGINAL", amount=amount)
        await self.cluster.settle()
        (original,) = await sql("SELECT id, due_at FROM actions ORDER BY id DESC LIMIT 1")
        await self.cluster.replicas.running[0].terminate()
        given = {"original": original["id"], "count": count - 1, "apart": apart}
        await asyncio.gather(*(sql(f"{COPIES} {fill}".format(**given)) for fill in FILLS))
        await sql("VACUUM ANALYZE")
        await sql("CHECKPOINT")
        await self.cluster.start()
        return original["due_at"]

    async def click_and_home(self):
        slack = self.cluster.slack
        self.seconds["DM to card plus click to reply"].append(await self.crowd.approval())
        self.seconds["a click, until its ack"].append(slack.ack_seconds[-1])
        await asyncio.sleep(0.7)
        before = slack.homes.get(MINA)
        drawn = asyncio.gather(slack.open_home(MINA), slack.until(lambda: slack.homes.get(MINA) is not before))
        self.seconds["Home, of one who may decide them all"].append(await seconds_for(drawn))
        assert "500+" in slack.homes[MINA].plain

    async def lateness(self, count=200, a_second=5):
        """From each deadline until the next level has its card."""
        for number in range(count):
            await asyncio.gather(self.cluster.ask(f"LATE{number}", amount=ESCALATING), asyncio.sleep(1 / a_second))
        await self.cluster.card(f"LATE{count - 1}", THEO)
        await self.cluster.settle()
        asked = await self.cluster.sql("SELECT arguments, created_at FROM actions WHERE arguments::text LIKE '%LATE%'")
        arrivals = [(self.cluster.cards(row["arguments"]["order_id"], THEO)[0], row["created_at"]) for row in asked]
        return [(card.sent_at - created).total_seconds() - TIMEOUT_SECONDS for card, created in arrivals]

    async def take_over_the_sweep(self, stack):
        """A sweep cannot be timed from outside, so this process runs it, with its clock at the first deadline."""
        await self.cluster.replicas.running[0].terminate()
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


@asynccontextmanager
async def started_queue(folder, url, name, policy=BANK_POLICY):
    """With a replica and a database of its own."""
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.execute("ALTER SYSTEM SET max_wal_size = '16GB'")  # or checkpoints slow the filling down
        await connection.execute("SELECT pg_reload_conf()")
    async with running_cluster(folder / name, psycopg.conninfo.make_conninfo(url, dbname=name), policy) as cluster:
        await cluster.start()
        yield Queue(cluster)


async def queue(folder, url, size=100_000):
    async with AsyncExitStack() as stack:
        short, long = pair = [await stack.enter_async_context(started_queue(folder, url, name)) for name in "ab"]
        await asyncio.gather(short.fill(size // 10), long.fill(size))
        for each in pair * ROUNDS:
            await each.click_and_home()
        for each in pair:
            await each.take_over_the_sweep(stack)
        for each in pair * ROUNDS:
            await each.sweep()
    print(f"{f'Medians of {ROUNDS}, ms':<40}{size // 10:>9,}{size:>9,}  ratio")
    for name, seconds in short.seconds.items():
        few, many = 1000 * median(seconds), 1000 * median(long.seconds[name])
        print(f"{name:<40}{few:>9.1f}{many:>9.1f}{many / few:>7.2f}")


async def lateness(folder, url, size=1_000_000):
    async with started_queue(folder, url, "lateness") as waiting:
        print(f"Opened {size:,} requests in {await seconds_for(waiting.fill(size)):.0f} s", flush=True)
        late = await waiting.lateness()
    print(f"Lateness of {len(late)} escalations: median {median(late):.2f} s, p99 {percentile(late, 0.99):.2f} s")


async def burst(folder, url, size=10_000):
    async with started_queue(folder, url, "burst", BURST_POLICY) as waiting:
        cluster, slack = waiting.cluster, waiting.cluster.slack
        cards = [(await cluster.request(f"CLICK{number}"))[1] for number in range(CLICKS)]
        moment = await waiting.fill(size, ESCALATING, apart=0)
        assert datetime.now(UTC) < moment, "The copies were made too late. Give BURST_POLICY a longer timeout."
        await asyncio.sleep((moment - datetime.now(UTC)).total_seconds())
        slack.ack_seconds.clear()
        replica = psutil.Process(cluster.replicas.running[0].pid)
        spent = sum(replica.cpu_times()[:2])
        async with asyncio.timeout(120), asyncio.TaskGroup() as clicks:
            while await cluster.sql("SELECT 1 FROM actions WHERE due_at <= %s ORDER BY due_at LIMIT 1", moment):
                if cards:
                    clicks.create_task(slack.click(MINA, cards.pop(), "Approve"))
                await asyncio.sleep(1 / CLICKS_A_SECOND)
            seconds = (datetime.now(UTC) - moment).total_seconds()
        cpu = sum(replica.cpu_times()[:2]) - spent
        (escalated,) = await cluster.sql("SELECT count(*) FROM events WHERE kind = 'escalated'")
        assert escalated["count"] == size
        acks = [1000 * each for each in slack.ack_seconds]
        print(f"{size:,} deadlines in one moment: all stepped after {seconds:.1f} s, with {cpu:.1f} s of its CPU")
        print(f"{len(acks)} clicks meanwhile: acked in {median(acks):.0f} ms at the median, {max(acks):.0f} ms at most")


PARTS = {part.__name__: part for part in (queue, lateness, burst)}

if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] not in PARTS:
        sys.exit(__doc__)
    gc.disable()  # or this process's own pauses would count as the bot's
    for name in sys.argv[1:2] or PARTS:
        with scratch() as place:
            asyncio.run(PARTS[name](*place, *map(int, sys.argv[2:])))

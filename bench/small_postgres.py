"""A replica at several budgets, with and without 2 ms on each round trip: python -m bench.small_postgres [APPROVALS]"""

import asyncio
import multiprocessing
import sys
import time
from statistics import median

import psycopg

from bench.load import Crowd, percentile
from bench.stage import scratch
from tests.harness.cluster import running_cluster
from tests.harness.relay import Relay

DELAYS = (0, 0.002)
BUDGETS = (6, 16)
SESSIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'measured'"


def round_trip(url):
    with psycopg.connect(url, autocommit=True) as connection:
        started = time.perf_counter()
        for _ in range(50):
            connection.execute("SELECT")
        return (time.perf_counter() - started) / 50


async def measure(folder, url, relayed_url, budget, approvals):
    async with running_cluster(folder, url) as cluster:
        await cluster.replicas.start(DATABASE_URL=relayed_url, DATABASE_CONNECTIONS=budget, PGAPPNAME="measured")
        await cluster.slack.connected()
        crowd = Crowd(cluster.slack)
        await crowd.rate(16, 16)  # warms up the caches and the pools
        cluster.slack.ack_seconds.clear()
        alone = median([await crowd.approval() for _ in range(approvals // 8)])
        rate = await crowd.rate(approvals, 16)
        (held,) = await cluster.sql(SESSIONS)  # a pool takes minutes to shrink, so this is its peak
        await cluster.settle()
        return 1000 * alone, rate, 1000 * percentile(cluster.slack.ack_seconds, 0.99), held["count"]


def main(approvals):
    print("round trip, ms  budget  one approval, ms  a second, 16 at once  ack p99, ms  connections")
    with scratch() as (folder, url):
        for delay in DELAYS:
            relay = Relay(url, delay)
            network = multiprocessing.get_context("fork").Process(target=relay.serve, daemon=True)
            network.start()
            trip = 1000 * round_trip(relay.url)
            for budget in BUDGETS:
                own = folder / f"{delay}-{budget}"
                alone, rate, ack, held = asyncio.run(measure(own, url, relay.url, budget, approvals))
                print(f"{trip:>14.1f}{budget:>8}{alone:>18.0f}{rate:>22.1f}{ack:>13.0f}{held:>13}", flush=True)
            network.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 128)

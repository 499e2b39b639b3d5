"""`/metrics`, in Prometheus's format."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import psycopg
from prometheus_client import REGISTRY, CollectorRegistry, Gauge, generate_latest

from countersign.db.job import QUEUES
from countersign.ledger.action import A_CLIENT, WAITS_FOR_PEOPLE
from countersign.ledger.ledger import Ledger
from countersign.records import gauges
from countersign.settings.environment import Settings
from countersign.settings.network import is_loopback
from escalation.sweep import Sweep

WINDOW = timedelta(hours=1)


def why_metrics_need_a_token(settings: Settings, has_gateway: bool) -> str:
    """The reason that others may reach the port, or "" if there is none."""
    if has_gateway:
        return "other agents use this port"
    return "" if is_loopback(settings.host) else "HOST is not a loopback address"


async def scrape(ledger: Ledger, sweep: Sweep) -> bytes:
    """The metrics page. With the database down, the ledger's figures are left out and the rest still come."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"countersign_{name}", meaning, labels, registry=registry)

    gauge("sweep_age_seconds", "Since this replica last finished a sweep").set(sweep.age_seconds)
    with suppress(psycopg.OperationalError, TimeoutError):
        async with asyncio.timeout(3):
            read = await gauges.read(ledger.database, ledger.clock.now() - WINDOW)
        waiting = gauge("open_requests", "Requests that wait for people", "state")
        by_origin = gauge("open_requests_by_origin", "The same, by where they came from", "origin", "state")
        for client in {None, *ledger.clients, *(client for client, _ in read.open)}:
            for state in WAITS_FOR_PEOPLE:
                count = read.open.get((client, state), 0)
                waiting.labels(state).inc(count)
                by_origin.labels(A_CLIENT + client if client else "conversation", state).set(count)
        backlog = gauge("job_backlog", "Jobs that are not done yet", "queue")
        for queue in set(QUEUES.values()):
            backlog.labels(queue).set(read.backlog.get(queue, 0))
        gauge("breaches_last_hour", "Timeouts and SLAs that passed").set(read.breaches)
        seconds = gauge("decision_seconds", "From request to decision, over the last hour", "quantile")
        for quantile, value in read.decision_seconds.items():
            seconds.labels(quantile).set(value)
    return generate_latest(registry) + generate_latest(REGISTRY)

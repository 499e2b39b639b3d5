import asyncio
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.harness.cluster import QUICK_TAKEOVER, USUAL, BreakablePostgres, running_cluster
from tests.harness.world import MINA


@pytest.fixture
def breakable():
    with TemporaryDirectory() as folder:
        postgres = BreakablePostgres(Path(folder))
        yield postgres
        postgres.close()


@pytest.fixture
async def cluster(breakable, replica_forks, mcp_forks, tmp_path):
    async with running_cluster(tmp_path, breakable.url, mcp_forks=mcp_forks) as cluster:
        cluster.replicas.hurry(replica_forks, QUICK_TAKEOVER)
        yield cluster
        print(cluster.replicas.logs)  # shown if the story fails


async def let_pass(seconds, clock, replica):
    """A second at a time, so that each timeout and each retry of the replica takes its turn."""
    for _ in range(seconds):
        os.truncate(clock, clock.stat().st_size + 1)
        await replica.answers()


async def test_postgres_restarts_and_then_is_down_for_a_minute(breakable, cluster, tmp_path):
    slack = cluster.slack
    slack.retry_delays = (1,) * 60
    (clock := tmp_path / "clock").touch()
    cluster.replicas.environment["HURRIED_CLOCK"] = clock
    (replica,) = await cluster.start()
    for seconds_down in (0, 60):
        waiting, running, during = (f"{name}{seconds_down}" for name in ("WAITING", "RUNNING", "DURING"))
        waiting_dm, waiting_card = await cluster.request(waiting)
        running_dm, running_card = await cluster.request(running, f"until-{seconds_down}")
        await slack.click(MINA, running_card, "Approve")
        await slack.until(lambda order=running: cluster.bank.paid(order))

        await breakable.crash()
        (cluster.bank.folder / f"until-{seconds_down}").touch()  # the tool answers while nothing can be stored
        dm, was_acked = await asyncio.gather(cluster.ask(during), slack.click(MINA, waiting_card, "Approve"))
        assert not dm.acked and not was_acked
        await let_pass(seconds_down, clock, replica)
        assert not seconds_down or "worker_stopped" in replica.log  # it was long enough for the workers to give up
        assert not dm.acked and not cluster.bank.paid(waiting)
        await breakable.start()

        await replica.ready()
        assert await cluster.card(during) and dm.acked  # Slack sent it again
        assert f"on {running}" in await cluster.answer(running_dm)
        assert await slack.click(MINA, waiting_card, "Approve")
        await cluster.answer(waiting_dm)
        assert cluster.bank.paid(waiting) == cluster.bank.paid(running) == [USUAL]
        assert "unknown" not in await cluster.events(running)
    await slack.wait_for("#approvals", "I couldn't confirm that")

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.harness.cluster import USUAL, BreakablePostgres, running_cluster
from tests.harness.world import MINA


@pytest.fixture
def breakable():
    with TemporaryDirectory() as folder:
        postgres = BreakablePostgres(Path(folder))
        yield postgres
        postgres.close()


@pytest.fixture
async def cluster(breakable, tmp_path):
    async with running_cluster(tmp_path, breakable.url) as cluster:
        yield cluster
        print(cluster.replicas.logs)  # shown if the story fails


@pytest.mark.timeout(240)
async def test_postgres_restarts_and_then_is_down_for_a_minute(breakable, cluster):
    slack = cluster.slack
    slack.retry_delays = (1,) * 60
    (replica,) = await cluster.start()
    for seconds_down in (0, 60):
        waiting, running, during = (f"{name}{seconds_down}" for name in ("WAITING", "RUNNING", "DURING"))
        waiting_dm, waiting_card = await cluster.request(waiting)
        running_dm, running_card = await cluster.request(running, f"until-{seconds_down}")
        await slack.click(MINA, running_card, "Approve")
        await slack.until(lambda order=running: cluster.bank.paid(order))

        await breakable.crash()
        outage = asyncio.create_task(asyncio.sleep(seconds_down))
        (cluster.bank.folder / f"until-{seconds_down}").touch()  # the tool answers while nothing can be stored
        dm, was_acked = await asyncio.gather(cluster.ask(during), slack.click(MINA, waiting_card, "Approve"))
        assert not dm.acked and not was_acked
        await outage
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

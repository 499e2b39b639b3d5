"""Makes this folder's fixture. `release.py` runs it in the release's Python, whose modules these are."""

import asyncio
import logging
import tempfile
from pathlib import Path

from approvals.database import embedded_postgres
from cli.logs import set_up_logs
from recording import new_world
from scenario import AGENT, Scenario
from tests.company import Company
from tests.world import World

FIXTURE = Path(__file__).parent


class FirstScenario(Scenario):
    async def review_track_records(self):
        await self.world.replicas[0].standings.review()


async def make(database_url, scratch):
    async with new_world(World, Company, database_url, scratch) as world:
        await world.start((FIXTURE / "policy.yaml").read_text(encoding="utf-8"), **AGENT)
        await FirstScenario(world).play(FIXTURE)


if __name__ == "__main__":
    set_up_logs(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, embedded_postgres(Path(scratch)) as database_url:
        asyncio.run(make(database_url, Path(scratch)))

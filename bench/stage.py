"""A throwaway Postgres, sample company and sandbox, with the bot in this process."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from approvals.database import embedded_postgres
from cli.logs import set_up_logs
from sandbox.slack import Sandbox
from tests.company import Company
from tests.world import World

os.environ |= {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true"}


@asynccontextmanager
async def stage() -> AsyncIterator[World]:
    set_up_logs(logging.ERROR)
    with TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        company, slack = Company(Path(folder)), Sandbox()
        world = World(slack, company, url, Path(folder))
        try:
            await slack.start()
            yield world
        finally:
            await world.stop()
            await slack.stop()
            company.kill()

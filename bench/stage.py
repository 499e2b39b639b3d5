"""A throwaway Postgres, sample company and sandbox, with the bot in this process."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cli.server.logs import set_up_logs
from countersign.db.embedded import embedded_postgres
from sandbox.slack import Sandbox
from tests.harness.company_server import Company
from tests.harness.world import World

os.environ |= {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true"}


@contextmanager
def scratch():
    """A folder, and the URL of a Postgres in it."""
    with TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        yield Path(folder), url


@asynccontextmanager
async def stage() -> AsyncIterator[World]:
    set_up_logs(logging.ERROR)
    with scratch() as (folder, url):
        company, slack = Company(folder), Sandbox()
        world = World(slack, company, url, folder)
        try:
            await slack.start()
            yield world
        finally:
            await world.stop()
            await slack.stop()
            company.kill()

import asyncio
import gc
import itertools
import os
import tempfile
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from cli.server.logs import set_up_logs
from countersign.db.database import Database
from countersign.db.embedded import embedded_postgres
from countersign.text.i18n import set_language
from sandbox.slack import Sandbox
from tests.harness.company_server import Company
from tests.harness.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# No test may find a real account, or ask a metadata service for one.
for name in [name for name in os.environ if name.startswith(("AWS_", "SLACK_", "SMTP_", "PAGERDUTY_", "DATABASE_URL"))]:
    del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
}


EMPTY_THE_LEDGER = """
    SET session_replication_role = replica;  -- past the triggers that keep events
    ALTER SEQUENCE action_ids RESTART;
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename NOT LIKE '%migrations'
        LOOP EXECUTE format('DELETE FROM %I', name); END LOOP;
    END $$"""


class Postgres:
    def __init__(self, url):
        self.url, self._numbers = url, itertools.count()
        self._run("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()")
        asyncio.run(self._migrate())

    def create(self):
        """A database with nothing in it, not even tables."""
        name = f"test_{next(self._numbers)}"
        self._run(f"CREATE DATABASE {name} TEMPLATE template0")
        return psycopg.conninfo.make_conninfo(self.url, dbname=name)

    def emptied(self):
        """The shared database, which is far quicker to empty than to make."""
        self._run(EMPTY_THE_LEDGER)
        return self.url

    async def _migrate(self):
        async with Database(self.url):
            pass

    def _run(self, *statements):
        with psycopg.connect(self.url, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)


def pytest_collection_finish():
    """As the program does, or every full collection would walk all the libraries."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def postgres():
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        yield Postgres(url)


@pytest.fixture
def database_url(postgres):
    return postgres.emptied()


@pytest.fixture(scope="session")
def company_server(tmp_path_factory):
    server = Company(tmp_path_factory.mktemp("company"))
    yield server
    server.kill()


@pytest.fixture
async def world(company_server, database_url, tmp_path, monkeypatch):
    """Not started yet, so that a story can choose its policy."""
    monkeypatch.setattr("countersign.ledger.ledger.UPDATE_DELAY", 0.1)  # each click of a story waits it out
    set_up_logs()
    company_server.reset()
    slack = Sandbox()
    await slack.start()
    world = World(slack, company_server, database_url, tmp_path)
    yield world
    await world.stop()
    await slack.stop()
    assert not slack.refusals
    assert not world.model.complaints


@pytest.fixture(autouse=True)
def english_afterwards():
    yield
    set_language("en")


@pytest.fixture
async def running(world):
    return await world.start()

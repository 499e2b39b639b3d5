"""Nothing migrates a database under a live replica. Here today's code is the older release, by one made-up script."""

import asyncio
from unittest.mock import Mock

import aiohttp
import psycopg
import pytest

from cli.commands.doctor.database import examine_database
from cli.commands.migrate import migrate
from cli.resources import open_database
from countersign.db import migrate as migrations
from countersign.db.database import Database
from countersign.db.locks import Locks
from countersign.db.pool import ConnectionBudget
from countersign.db.replicas import is_any_replica_alive
from countersign.settings.environment import Settings
from countersign.settings.errors import UsageError
from tests.harness.company_server import free_port
from tests.harness.world import MINA, World

NEXT = "9000_next.sql"


@pytest.fixture
def database_url(postgres, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", url := postgres.create())
    monkeypatch.setattr(migrations, "LOOK_EVERY", 0.02)
    return url


def install_the_next_release(monkeypatch):
    scripts = migrations.scripts() | {NEXT: "CREATE TABLE next ()"}
    monkeypatch.setattr(migrations, "scripts", lambda: scripts)


def has_table(url, name):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT to_regclass(%s) IS NOT NULL", [name]).fetchone()[0]


async def test_commands_change_nothing_and_a_new_replica_waits_for_the_old(world, monkeypatch):
    await world.start()
    card = await world.request()
    install_the_next_release(monkeypatch)
    with pytest.raises(UsageError, match=f"lacks migration {NEXT}.*`countersign migrate`"):
        async with open_database():
            pass
    assert "older release" in (await examine_database(Settings())).detail
    monkeypatch.setattr("cli.commands.migrate.PATIENCE_SECONDS", 0)
    with pytest.raises(UsageError, match="Stop every old replica"):
        await migrate()

    new = World(world.slack, world.company, world.database_url, world.policy_file.parent)
    new.settings["port"] = port = free_port()
    monkeypatch.setattr(world.slack, "connected", lambda _: asyncio.sleep(0))
    warnings = []
    monkeypatch.setattr("cli.server.upgrade.log", Mock(warning=lambda event, **_: warnings.append(event)))
    starting = asyncio.create_task(new.start())
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        try:
            await world.slack.until(lambda: warnings)
            assert warnings == ["waiting_for_older_replicas"]
            assert [(await http.get(path)).status for path in ("/healthz", "/readyz", "/mcp")] == [200, 200, 503]
            assert await (await http.get("/readyz")).json() == {"waiting_for_older_replicas": True}
            await world.ask()  # the old one works on
            assert not has_table(world.database_url, "next") and not starting.done()
        finally:
            await world._running.aclose()
            await starting
        try:
            assert has_table(world.database_url, "next")
            assert (await (await http.get("/readyz")).json())["database"]
            await world.slack.until(lambda: len(world.slack.delivery.sockets) == 1)
            await new.click(MINA, card, "Approve")
            assert world.company.refunds == [60_000]
        finally:
            await new.stop()


async def test_each_trace_of_a_replica_counts_until_it_is_stale(database_url, monkeypatch, capsys):
    with pytest.raises(UsageError, match="no record yet"):
        async with open_database():
            pass
    assert not has_table(database_url, "migrations")
    await migrate()
    assert capsys.readouterr().out.startswith("Applied ") and has_table(database_url, "checkpoints")

    async with open_database() as command, await command.connect() as connection:

        async def counts_until_stale(age):
            is_alive = await is_any_replica_alive(connection)
            with monkeypatch.context() as later:
                later.setattr(f"countersign.db.replicas.{age}", -1)
                return is_alive and not await is_any_replica_alive(connection)

        assert not await is_any_replica_alive(connection)
        async with Database(database_url, ConnectionBudget(6)):  # a replica that is starting
            assert await counts_until_stale("STARTING_SECONDS")
        monkeypatch.setattr("countersign.db.replicas.STARTING_SECONDS", -1)

        await connection.execute("INSERT INTO procrastinate_workers DEFAULT VALUES")  # one that has crashed
        assert await counts_until_stale("SILENT_SECONDS")
        await connection.execute("DELETE FROM procrastinate_workers")

        await (locks := Locks(command)).open()  # one that is finishing its last jobs
        assert await counts_until_stale("SILENT_SECONDS")
        await locks.close()

"""A database follows a new version of procrastinate, whose package has the migrations of every earlier one."""

import asyncio
import shutil
from pathlib import Path
from unittest.mock import AsyncMock

import psycopg
import pytest
from procrastinate.schema import SchemaManager

from countersign.db.database import Database
from countersign.db.job import TryLater, job
from countersign.db.migrate import NewerSchema, OlderSchema, scripts
from countersign.jobs.workers import Workers

SHIPPED = Path(SchemaManager.get_migrations_path())
FUNCTIONS_AND_COLUMNS = """
    SELECT oid::regprocedure::text FROM pg_proc WHERE proname LIKE 'procrastinate%'
    UNION SELECT concat_ws(' ', table_name, column_name, udt_name) FROM information_schema.columns
    WHERE table_name LIKE 'procrastinate%'"""


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return {row[0] for row in cursor} if cursor.description else None


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The migrations of the installed procrastinate, in a folder that the test can change."""
    folder = shutil.copytree(SHIPPED, tmp_path / "migrations")
    monkeypatch.setattr(SchemaManager, "get_migrations_path", lambda: str(folder))
    return folder


async def test_a_job_queued_under_version_3_3_is_retried_and_finished_by_todays_workers(postgres, installed):
    url, later = postgres.create(), sorted(file for file in installed.glob("*.sql") if file.name >= "03.04")
    for file in later:
        file.unlink()
    await Database(url).migrate()
    async with Database(url) as database:
        await database.enqueue(job("email", 7))
    assert not any("retry_job_v2" in name for name in run(url, FUNCTIONS_AND_COLUMNS))  # which today's workers call

    shutil.copytree(SHIPPED, installed, dirs_exist_ok=True)
    with pytest.raises(OlderSchema, match=r"procrastinate/03\.04"):
        await Database(url).__aenter__()
    assert await Database(url).migrate() == [f"procrastinate/{file.name}" for file in later]

    email = AsyncMock(side_effect=[TryLater("busy", 0), None])
    async with Database(url) as database, asyncio.timeout(30):
        await (workers := Workers(database, {"email": email}, AsyncMock(), grace_seconds=1)).start()
        try:
            while await database.rows("SELECT FROM procrastinate_jobs"):
                await asyncio.sleep(0.02)
        finally:
            await workers.stop()
    assert [call.args for call in email.await_args_list] == [(7,), (7,)]

    run(declared := postgres.create(), SchemaManager.get_schema())
    assert run(url, FUNCTIONS_AND_COLUMNS) == run(declared, FUNCTIONS_AND_COLUMNS)


async def test_a_database_with_the_whole_schema_of_3_10_gets_only_what_came_later(postgres, installed):
    url = postgres.create()
    await Database(url).migrate()
    run(url, "DELETE FROM migrations WHERE name BETWEEN 'procrastinate/00' AND 'procrastinate/03.05'")
    run(url, "INSERT INTO migrations VALUES ('procrastinate-3.10')")
    assert await Database(url).migrate() == []

    (made_up := installed / "99.00.00_01_pre_made_up.sql").write_text("CREATE TABLE procrastinate_made_up ()")
    assert await Database(url).migrate() == [f"procrastinate/{made_up.name}"]
    assert run(url, "SELECT to_regclass('procrastinate_made_up') IS NOT NULL") == {True}

    made_up.unlink()
    assert f"procrastinate/{made_up.name}" not in scripts()
    with pytest.raises(NewerSchema, match="made_up"):
        await Database(url).migrate()

"""Schema migrations: procrastinate's own, then ours in `migrations/`.

Each runs once, in order, is recorded by name, and never runs while a replica is using the database.
"""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from procrastinate.schema import SchemaManager
from psycopg import AsyncConnection
from psycopg.rows import DictRow

from countersign.db.replicas import is_any_replica_alive

FIRST_OF_OURS = "0001_ledger.sql"  # no replica can have run on a database that lacks it
# Earlier releases installed procrastinate 3.10's whole schema under one name. It stands for its migrations up to here.
WHOLE_SCHEMA_3_10 = "procrastinate-3.10"
LAST_IN_3_10 = "procrastinate/03.04.00_50_post_add_retry_failed_job_procedure.sql"
LOOK_EVERY = 0.5  # seconds, for older replicas

OnWait = Callable[[], Awaitable[None]]


class WrongSchema(Exception):
    """The database's schema is not this release's. The message says what to do."""


class NewerSchema(WrongSchema):
    """The database has been migrated by a later release than this one."""


class OlderSchema(WrongSchema):
    """The database lacks some of this release's migrations."""


class NoSchema(WrongSchema):
    """The database has never been migrated."""


async def require_current_schema(connection: AsyncConnection[DictRow]) -> None:
    """Raise `WrongSchema` unless the database has exactly this release's migrations. Changes nothing."""
    missing = await _missing(connection)
    if FIRST_OF_OURS in missing:
        raise NoSchema(
            "This database holds no record yet. `countersign run` or `countersign migrate` sets it up. "
            "If you meant another, check DATABASE_URL and COUNTERSIGN_DATA."
        )
    if missing:
        raise OlderSchema(
            f"The database is of an older release: it lacks migration {next(iter(missing))}. Nothing was changed. "
            "Use the release that the bot runs. Or, to upgrade: back up, stop the old replicas, and run "
            "`countersign migrate`."
        )


async def migrate(connection: AsyncConnection[DictRow], on_wait: OnWait | None = None) -> list[str]:
    """Apply the missing migrations, and return their names.

    While any is missing, every live replica is of an older release, so this waits until there is none. `on_wait` is
    called each time that one is found, and may raise to give up.
    """
    while True:
        await lock_schema(connection)
        missing = await _missing(connection)
        if not missing or FIRST_OF_OURS in missing or not await is_any_replica_alive(connection):
            break
        # An older replica needs this lock to restart, and so do its commands.
        await connection.execute("SELECT pg_advisory_unlock(hashtextextended('migrations', 0))")
        if on_wait:
            await on_wait()
        await asyncio.sleep(LOOK_EVERY)
    if FIRST_OF_OURS in missing:
        await connection.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
    for name, script in missing.items():
        async with connection.transaction():
            if name.endswith(".py"):
                await import_module(f"countersign.db.migrations.{name.removesuffix('.py')}").migrate(connection)
            else:
                await connection.execute(script.encode())
            await connection.execute("INSERT INTO migrations VALUES (%s)", [name])
    return list(missing)


async def lock_schema(connection: AsyncConnection[DictRow]) -> None:
    """Take the migration lock, which is held until it is released or the connection closes.

    This polls, because a blocking wait in Postgres would deadlock with CREATE INDEX CONCURRENTLY.
    """
    take = "SELECT WHERE pg_try_advisory_lock(hashtextextended('migrations', 0))"
    while not (await connection.execute(take)).rowcount:
        await asyncio.sleep(0.1)


def scripts() -> dict[str, str]:
    """This release's migrations by name, in order. Each is SQL, or a module with `async def migrate(connection)`."""
    ours = sorted(files("countersign.db").joinpath("migrations").iterdir(), key=lambda file: file.name)
    # Its "pre" and "post" scripts are applied together, since no worker is running.
    theirs = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    first = {f"procrastinate/{file.name}": file.read_text(encoding="utf-8") for file in theirs}
    return first | {file.name: file.read_text(encoding="utf-8") for file in ours if file.name.endswith((".sql", ".py"))}


async def _missing(connection: AsyncConnection[DictRow]) -> dict[str, str]:
    applied, known = set[str](), scripts()
    if (await connection.execute("SELECT WHERE to_regclass('migrations') IS NOT NULL")).rowcount:
        applied = {row["name"] async for row in await connection.execute("SELECT name FROM migrations")}
    if WHOLE_SCHEMA_3_10 in applied:
        applied.remove(WHOLE_SCHEMA_3_10)
        applied |= {name for name in known if name.startswith("procrastinate/") and name <= LAST_IN_3_10}
    if unknown := applied - known.keys():
        raise NewerSchema(f"The database has migration {min(unknown)}, from a later release. Upgrade Countersign.")
    return {name: script for name, script in known.items() if name not in applied}

"""Schema migrations: each script in `migrations/` runs once, in order, however many replicas start together."""

import asyncio
from importlib.resources import files

from procrastinate.schema import SchemaManager
from psycopg import AsyncConnection
from psycopg.rows import DictRow


class NewerSchema(Exception):
    """The database has been migrated by a later release than this one."""


async def migrate(connection: AsyncConnection[DictRow]) -> None:
    await lock_schema(connection)
    await connection.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
    applied = {row["name"] async for row in await connection.execute("SELECT name FROM migrations")}
    ours = sorted(files("countersign.db").joinpath("migrations").iterdir(), key=lambda file: file.name)
    scripts = {"procrastinate-3.10": SchemaManager.get_schema().replace("%%", "%")}
    scripts |= {file.name: file.read_text(encoding="utf-8") for file in ours if file.name.endswith(".sql")}
    if unknown := applied - scripts.keys():
        raise NewerSchema(f"The database has migration {min(unknown)}, from a later release. Upgrade Countersign.")
    for name, script in scripts.items():
        if name not in applied:
            async with connection.transaction():
                await connection.execute(script.encode())
                await connection.execute("INSERT INTO migrations VALUES (%s)", [name])


async def lock_schema(connection: AsyncConnection[DictRow]) -> None:
    """The lock ends with the connection. Waiting for it in Postgres would deadlock with CREATE INDEX CONCURRENTLY."""
    take = "SELECT WHERE pg_try_advisory_lock(hashtextextended('migrations', 0))"
    while not (await connection.execute(take)).rowcount:
        await asyncio.sleep(0.1)

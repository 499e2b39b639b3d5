"""Named locks that hold across replicas, all on one connection, so a slow model ties up no connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import LiteralString
from weakref import WeakValueDictionary

import psycopg

from approvals.database import Connection, Database

POLL_SECONDS = 0.03


class LockLost(psycopg.OperationalError):
    """The connection that held the lock is gone, so another replica may hold it now."""


class Locks:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()
        self._local: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # advisory locks are re-entrant
        self._holders: dict[asyncio.Timeout, Connection] = {}

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Wait for the lock. If it is lost, the body is cancelled and `LockLost` is raised."""
        async with self._local.setdefault(name, asyncio.Lock()):
            connection = await self._connected()
            try:
                while not await self._ask(connection, "SELECT pg_try_advisory_lock(hashtextextended(%s, 0)) ok", name):
                    await asyncio.sleep(POLL_SECONDS)
                async with self._while_connected(connection):
                    yield
            finally:
                # Also after a cancelled wait, which may have won the lock without hearing so.
                with suppress(psycopg.OperationalError):
                    await self._ask(connection, "SELECT pg_advisory_unlock(hashtextextended(%s, 0)) ok", name)

    async def check(self) -> None:
        """Notice a lost connection even when nobody is asking for a lock."""
        await self._ask(await self._connected(), "SELECT %s::text IS NOT NULL ok", "")

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    @asynccontextmanager
    async def _while_connected(self, connection: Connection) -> AsyncIterator[None]:
        lease = asyncio.timeout(None)
        try:
            async with lease:
                self._holders[lease] = connection
                yield
        except TimeoutError:
            if lease.expired():
                raise LockLost from None
            raise
        finally:
            self._holders.pop(lease, None)

    async def _connected(self) -> Connection:
        async with self._connecting:
            if self._connection is None or self._connection.closed:
                if self._connection:
                    await self._database.pool.drain()  # the server restarted, so the pool's connections are dead too
                self._connection = await self._database.connect()
                # A replica whose machine dies closes no socket. This way Postgres frees its locks all the same.
                await self._connection.execute(
                    "SET tcp_keepalives_idle = 6; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3"
                )
            return self._connection

    async def _ask(self, connection: Connection, query: LiteralString, name: str) -> bool:
        try:
            row = await (await connection.execute(query, [name])).fetchone()
        except psycopg.OperationalError:
            await connection.close()
            for lease, holding in self._holders.items():
                if holding is connection and lease.when() is None:
                    lease.reschedule(0)
            raise
        return bool(row and row["ok"])

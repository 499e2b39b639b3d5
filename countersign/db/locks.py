"""Advisory locks, which hold across replicas. They are all on one connection, so a slow model ties up none.

They are a lease. Postgres frees them when that connection falls silent, and by then the replica has let them go.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Literal
from weakref import WeakValueDictionary

import psycopg
from psycopg.types.json import Json

from countersign.db import liveness
from countersign.db.database import Database
from countersign.db.gathering import Gathering
from countersign.db.liveness import Connection

RELEASE_DELAY = 0.04  # a release waits this long for a statement to ride along with
# So does a take, on a busy replica: it would wait for the processor anyway, and others are about to ask.
HOLDERS_IN_A_CROWD, LATER_FOR_EACH_MORE, LATEST_TAKE = 4, 0.003, 0.03

_Request = tuple[Literal["take", "release", "ping"], str]


class LockLost(psycopg.OperationalError):
    """The connection that held the lock is gone, so another replica may hold it now."""


class Locks:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._timings = database.timings
        self._connection: Connection | None = None
        self._local: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # advisory locks are re-entrant
        self._holders: set[asyncio.Timeout] = set()
        self._requests = Gathering(self._send, trips_at_once=1)
        self._pinger: asyncio.Task[None] | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._connected_at = self._heard_at = 0.0
        self.is_connected = False

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Wait for the lock. If it is lost, the body is cancelled and `LockLost` is raised."""
        async with self._local.setdefault(name, asyncio.Lock()):
            lease = asyncio.timeout(None)
            try:
                while not (connection := await self._try_to_take(name)) or not self._is_live(connection):
                    await asyncio.sleep(self._timings.lock_poll_every)
                async with lease:
                    self._holders.add(lease)
                    yield
            except TimeoutError:
                if lease.expired():
                    raise LockLost from None
                raise
            finally:
                self._holders.discard(lease)
                # Also after a cancelled wait, which may have won the lock without hearing so.
                self._requests.tell(("release", name), within=RELEASE_DELAY)

    def are_unbroken_since(self, moment: float) -> bool:
        """Whether a lock that was held then, by `time.monotonic`, cannot have gone to another replica."""
        is_fresh = time.monotonic() - self._heard_at < self._timings.database_silence
        return self.is_connected and is_fresh and self._connected_at <= moment

    async def open(self) -> None:
        """Connect now, before the pools can grow into the last free connection."""
        await self._requests.ask(("ping", ""))

    async def close(self) -> None:
        if self._pinger:
            self._pinger.cancel()
            await asyncio.wait([self._pinger])
        await self._requests.close()
        if self._expiry:
            self._expiry.cancel()
        if self._connection:
            await self._connection.close()

    def _is_live(self, connection: Connection) -> bool:
        return self.is_connected and connection is self._connection

    async def _keep_pinging(self) -> None:
        while True:
            await asyncio.sleep(liveness.between_pings(self._timings))
            with suppress(psycopg.Error):
                await self._requests.ask(("ping", ""))

    async def _try_to_take(self, name: str) -> Connection | None:
        delay = max(len(self._holders) - HOLDERS_IN_A_CROWD, 0) * LATER_FOR_EACH_MORE
        return await self._requests.ask(("take", name), within=min(delay, LATEST_TAKE))

    async def _send(self, requests: list[_Request]) -> list[Connection | None]:
        """For each lock that is won, the connection that holds it."""
        try:
            connection = await self._connected()
            sent_at = time.monotonic()
            cursor = await connection.execute(
                """SELECT CASE verb WHEN 'take' THEN pg_try_advisory_lock(hashtextextended(name, 0))
                                    WHEN 'release' THEN pg_advisory_unlock(hashtextextended(name, 0)) END AS won
                   FROM json_to_recordset(%s) AS request(verb text, name text)""",
                [Json([{"verb": verb, "name": name} for verb, name in requests])],
            )
        except psycopg.Error:
            self._give_up()
            if self._connection:
                await self._connection.close()
            raise
        if self.is_connected:
            self._renew(sent_at)
        return [connection if row["won"] else None for row in await cursor.fetchall()]

    def _renew(self, heard_at: float) -> None:
        """Postgres counts the silence from a later moment than we do."""
        if self._expiry:
            self._expiry.cancel()
        self._heard_at = heard_at
        left = heard_at + self._timings.database_silence - time.monotonic()
        self._expiry = asyncio.get_running_loop().call_later(left, self._expire)

    def _expire(self) -> None:
        """Postgres has frozen, or this process did and has just woken. Either way, what is under way must not go on."""
        self._give_up()
        self._database.sever()
        if self._connection:
            liveness.sever(self._connection)

    def _give_up(self) -> None:
        self.is_connected = False
        if self._expiry:
            self._expiry.cancel()
        for lease in self._holders:
            if lease.when() is None:
                lease.reschedule(0)

    async def _connected(self) -> Connection:
        if self._connection and self.is_connected:
            return self._connection
        if self._connection:
            await self._connection.close()
            await self._database.drain()  # the server restarted or froze, so the pools' connections are dead too
        self._connection = await self._database.connect()
        self._connected_at = time.monotonic()
        await liveness.end_when_idle(self._connection, self._timings.database_silence, self._timings)
        self.is_connected = True
        self._renew(self._connected_at)
        self._pinger = self._pinger or asyncio.create_task(self._keep_pinging())
        return self._connection

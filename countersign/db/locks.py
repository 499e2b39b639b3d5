"""Advisory locks, which hold across replicas. They are all on one connection, so a slow model ties up none.

They are a lease. Postgres frees them when that connection falls silent, and by then the replica has let them go.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Literal
from weakref import WeakValueDictionary

import psycopg
from psycopg.types.json import Json

from countersign.db import liveness
from countersign.db.database import Database
from countersign.db.liveness import Connection

POLL_SECONDS = 0.03
RELEASE_DELAY = 0.02  # a release waits this long for a statement to ride along with

Verb = Literal["take", "release", "ping"]


class LockLost(psycopg.OperationalError):
    """The connection that held the lock is gone, so another replica may hold it now."""


@dataclass(frozen=True)
class _LockRequest:
    verb: Verb
    name: str
    won_on: asyncio.Future[Connection | None] | None = None


class Locks:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None
        self._local: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # advisory locks are re-entrant
        self._holders: set[asyncio.Timeout] = set()
        self._requests: list[_LockRequest] = []
        self._sender: asyncio.Task[None] | None = None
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
                while not (connection := await self._ask("take", name)) or not self._is_live(connection):
                    await asyncio.sleep(POLL_SECONDS)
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
                self._requests.append(_LockRequest("release", name))
                asyncio.get_running_loop().call_later(RELEASE_DELAY, self._send_soon)

    def are_unbroken_since(self, moment: float) -> bool:
        """Whether a lock that was held then, by `time.monotonic`, cannot have gone to another replica."""
        is_fresh = time.monotonic() - self._heard_at < liveness.SILENCE_SECONDS
        return self.is_connected and is_fresh and self._connected_at <= moment

    async def open(self) -> None:
        """Connect now, before the pools can grow into the last free connection."""
        await self._ask("ping", "")

    async def close(self) -> None:
        self._requests.clear()
        if tasks := [task for task in (self._pinger, self._sender) if task]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if self._expiry:
            self._expiry.cancel()
        if self._connection:
            await self._connection.close()

    def _is_live(self, connection: Connection) -> bool:
        return self.is_connected and connection is self._connection

    async def _keep_pinging(self) -> None:
        while True:
            await asyncio.sleep(liveness.between_pings())
            with suppress(psycopg.Error):
                await self._ask("ping", "")

    async def _ask(self, verb: Verb, name: str) -> Connection | None:
        won_on: asyncio.Future[Connection | None] = asyncio.Future()
        self._requests.append(_LockRequest(verb, name, won_on))
        self._send_soon()
        return await won_on

    def _send_soon(self) -> None:
        if self._requests and (self._sender is None or self._sender.done()):
            self._sender = asyncio.create_task(self._send_all())

    async def _send_all(self) -> None:
        """What is asked while one statement is under way goes out together, and in order, in the next."""
        while self._requests:
            requests, self._requests = self._requests, []
            try:
                answers: list[Connection | Exception | None] = list(await self._send(requests))
            except psycopg.Error as error:
                answers = [error] * len(requests)
                self._give_up()
                if self._connection:
                    await self._connection.close()
            for request, answer in zip(requests, answers, strict=True):
                if request.won_on and not request.won_on.done():
                    if isinstance(answer, Exception):
                        request.won_on.set_exception(answer)
                    else:
                        request.won_on.set_result(answer)

    async def _send(self, requests: list[_LockRequest]) -> list[Connection | None]:
        connection = await self._connected()
        sent_at = time.monotonic()
        cursor = await connection.execute(
            """SELECT CASE verb WHEN 'take' THEN pg_try_advisory_lock(hashtextextended(name, 0))
                                WHEN 'release' THEN pg_advisory_unlock(hashtextextended(name, 0)) END AS won
               FROM json_to_recordset(%s) AS request(verb text, name text)""",
            [Json([{"verb": request.verb, "name": request.name} for request in requests])],
        )
        if self.is_connected:
            self._renew(sent_at)
        return [connection if row["won"] else None for row in await cursor.fetchall()]

    def _renew(self, heard_at: float) -> None:
        """Postgres counts the silence from a later moment than we do."""
        if self._expiry:
            self._expiry.cancel()
        self._heard_at = heard_at
        left = heard_at + liveness.SILENCE_SECONDS - time.monotonic()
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
        await liveness.end_when_idle(self._connection, liveness.SILENCE_SECONDS)
        self.is_connected = True
        self._renew(self._connected_at)
        self._pinger = self._pinger or asyncio.create_task(self._keep_pinging())
        return self._connection

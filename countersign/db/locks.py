"""Advisory locks, which hold across replicas. They are all on one connection, so a slow model ties up none."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal
from weakref import WeakValueDictionary

import psycopg
from psycopg.types.json import Json

from countersign.db.database import Connection, Database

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

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Wait for the lock. If it is lost, the body is cancelled and `LockLost` is raised."""
        async with self._local.setdefault(name, asyncio.Lock()):
            lease = asyncio.timeout(None)
            try:
                while not (connection := await self._ask("take", name)) or connection.closed:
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

    async def check(self) -> None:
        """Notice a lost connection even when nobody is asking for a lock."""
        await self._ask("ping", "")

    async def close(self) -> None:
        self._requests.clear()
        if self._sender:
            self._sender.cancel()
            await asyncio.wait([self._sender])
        if self._connection:
            await self._connection.close()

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
                await self._give_up()
            for request, answer in zip(requests, answers, strict=True):
                if request.won_on and not request.won_on.done():
                    if isinstance(answer, Exception):
                        request.won_on.set_exception(answer)
                    else:
                        request.won_on.set_result(answer)

    async def _send(self, requests: list[_LockRequest]) -> list[Connection | None]:
        connection = await self._connected()
        cursor = await connection.execute(
            """SELECT CASE verb WHEN 'take' THEN pg_try_advisory_lock(hashtextextended(name, 0))
                                WHEN 'release' THEN pg_advisory_unlock(hashtextextended(name, 0)) END AS won
               FROM json_to_recordset(%s) AS request(verb text, name text)""",
            [Json([{"verb": request.verb, "name": request.name} for request in requests])],
        )
        return [connection if row["won"] else None for row in await cursor.fetchall()]

    async def _give_up(self) -> None:
        if self._connection:
            await self._connection.close()
        for lease in self._holders:
            if lease.when() is None:
                lease.reschedule(0)

    async def _connected(self) -> Connection:
        if self._connection is None or self._connection.closed:
            if self._connection:
                await self._database.drain()  # the server restarted, so the pools' connections are dead too
            self._connection = await self._database.connect()
            # A replica whose machine dies closes no socket. This way Postgres frees its locks all the same.
            await self._connection.execute(
                "SET tcp_keepalives_idle = 6; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3"
            )
        return self._connection

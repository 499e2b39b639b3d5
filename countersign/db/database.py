"""Connection pools and transactions."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, LiteralString, Protocol
from weakref import WeakValueDictionary

from psycopg import AsyncConnection
from psycopg.rows import DictRow, dict_row
from psycopg.types.json import Json
from psycopg_pool import AsyncConnectionPool

from countersign.db.job import QUEUES, Job
from countersign.db.migrate import migrate
from countersign.db.pooler import demand_own_sessions

Connection = AsyncConnection[DictRow]
Parameters = Mapping[str, Any]

# Without these, a server that vanishes leaves its connections hanging for hours.
LIVENESS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 2,
    "tcp_user_timeout": 10_000,
}

# A task that owes Slack an ack has connections of its own, so that it never queues behind the agent's work.
owes_an_ack = ContextVar("owes_an_ack", default=False)
ACK_POOL_SIZE = 8


class Starter(Protocol):
    def claim(self, job: Job) -> int | None: ...

    def start(self, job_id: int, job: Job) -> None: ...


class Session(ABC):
    """Where a statement runs: on its own, or inside a transaction."""

    starter: Starter | None = None

    @abstractmethod
    async def rows(self, query: LiteralString, parameters: Parameters | None = None) -> list[DictRow]: ...

    @abstractmethod
    def _on_commit(self, call: Callable[[], None]) -> None: ...

    async def write(self, query: LiteralString, parameters: Parameters, jobs: Iterable[Job]) -> bool:
        """Run a statement that ends in `SELECT enqueue(%(jobs)s) FROM` its change. False if it changed nothing."""
        starter = self.starter
        workers = {job: starter.claim(job) if starter and not job.postponed else None for job in jobs}
        listed = [
            {"queue": QUEUES[job.task], "task": job.task, "args": {"ids": job.ids}, "worker": worker}
            | {"postponed": job.postponed}
            for job, worker in workers.items()
        ]
        rows = await self.rows(query, {**parameters, "jobs": Json(listed)})
        for job_id, (job, worker) in zip(rows[0]["enqueue"], workers.items(), strict=True) if rows else ():
            if starter and worker:
                self._on_commit(partial(starter.start, job_id, job))
        return bool(rows)

    async def enqueue(self, *jobs: Job) -> None:
        if jobs:
            await self.write("SELECT enqueue(%(jobs)s)", {}, jobs)


class Transaction(Session):
    def __init__(self, connection: Connection, starter: Starter | None = None) -> None:
        self._connection = connection
        self.starter = starter
        self.afterwards: list[Callable[[], None]] = []

    async def rows(self, query: LiteralString, parameters: Parameters | None = None) -> list[DictRow]:
        cursor = await self._connection.execute(query, parameters)
        return await cursor.fetchall() if cursor.rownumber is not None else []

    def _on_commit(self, call: Callable[[], None]) -> None:
        self.afterwards.append(call)


class Database(Session):
    def __init__(self, url: str, size: int = 16) -> None:
        self.url = url
        self.pool = _pool(url, size)
        self._ack_pool = _pool(url, ACK_POOL_SIZE)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> "Database":
        async with await self.connect() as connection:
            async with await self.connect() as other:
                await demand_own_sessions(connection, other)
            await migrate(connection)
        await asyncio.gather(self.pool.open(wait=True), self._ack_pool.open(wait=True))
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(self.pool.close(), self._ack_pool.close())

    async def drain(self) -> None:
        await asyncio.gather(self.pool.drain(), self._ack_pool.drain())

    @property
    def acks_are_queueing(self) -> bool:
        return self._ack_pool.get_stats()["requests_waiting"] > 0

    async def connect(self) -> Connection:
        """A connection outside the pool."""
        return await AsyncConnection.connect(self.url, autocommit=True, row_factory=dict_row, **LIVENESS)

    async def rows(self, query: LiteralString, parameters: Parameters | None = None) -> list[DictRow]:
        pool = self._pool_for_this_task()
        connection = await pool.getconn()
        try:
            return await Transaction(connection).rows(query, parameters)
        finally:
            await pool.putconn(connection)

    @asynccontextmanager
    async def exclusively(self, key: str, *more: str) -> AsyncIterator[Session]:
        """A transaction that no other with one of these keys overlaps, on any replica. They are taken in order."""
        async with (
            self._queues.setdefault(key, asyncio.Lock()),  # those who wait here tie up no connection
            self._pool_for_this_task().connection() as connection,
            connection.transaction(),
        ):
            for each in (key, *more):
                await connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [each])
            transaction = Transaction(connection, self.starter)
            yield transaction
        for call in transaction.afterwards:
            call()

    def _on_commit(self, call: Callable[[], None]) -> None:
        call()

    def _pool_for_this_task(self) -> AsyncConnectionPool[Connection]:
        return self._ack_pool if owes_an_ack.get() else self.pool


def _pool(url: str, size: int) -> AsyncConnectionPool[Connection]:
    return AsyncConnectionPool(
        url,
        min_size=2,
        max_size=size,
        open=False,
        timeout=5,
        reconnect_timeout=2,  # give up early and start over, or the pool's own backoff outlasts an outage
        kwargs={"row_factory": dict_row, **LIVENESS},
        configure=lambda connection: connection.set_autocommit(True),
    )


def storable(text: str) -> str:
    """Postgres takes neither NUL nor half a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()

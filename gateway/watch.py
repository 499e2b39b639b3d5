"""Holds callers until their action changes. Postgres announces each change, and one connection listens for them all."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import psycopg

from countersign.ledger.action import Action
from countersign.ledger.ledger import Ledger

RETRY_SECONDS = 0.5


class Watch:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._held: defaultdict[int, set[asyncio.Event]] = defaultdict(set)
        self._is_needed = asyncio.Event()
        self.is_closing = False

    @property
    def held(self) -> int:
        return sum(map(len, self._held.values()))

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        listener = asyncio.create_task(self._listen())
        try:
            yield
        finally:
            listener.cancel()
            await asyncio.wait([listener])

    def close(self) -> None:
        """The replica is stopping, so everyone is answered now, and can go on with another."""
        self.is_closing = True
        self._wake_all()

    async def hold(self, action: Action, is_waiting: Callable[[Action], bool], seconds: float) -> Action:
        """The action once it has stopped waiting, or as it was last seen when the time is up."""
        clock, changed = asyncio.get_running_loop().time, asyncio.Event()
        deadline = clock() + seconds
        self._held[action.id].add(changed)
        self._is_needed.set()
        changed.set()  # it may have changed before we began to listen for it
        try:
            while is_waiting(action) and not self.is_closing:
                try:
                    async with asyncio.timeout_at(deadline):
                        await changed.wait()
                except TimeoutError:
                    break
                changed.clear()
                try:
                    action = await self._ledger.get(action.id)
                except psycopg.OperationalError:
                    asyncio.get_running_loop().call_later(RETRY_SECONDS, changed.set)
                if clock() >= deadline:
                    break
            return action
        finally:
            self._held[action.id].discard(changed)
            if not self._held[action.id]:
                del self._held[action.id]

    async def _listen(self) -> None:
        await self._is_needed.wait()  # a replica that nobody calls spends no connection
        while True:
            with suppress(psycopg.OperationalError):
                async with await self._ledger.database.connect() as connection:
                    await connection.execute("LISTEN actions")
                    self._wake_all()  # for what was announced while nobody listened
                    async for notice in connection.notifies():
                        for changed in self._held.get(int(notice.payload), ()):
                            changed.set()
            await asyncio.sleep(RETRY_SECONDS)

    def _wake_all(self) -> None:
        for held in self._held.values():
            for changed in held:
                changed.set()

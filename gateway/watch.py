"""Holds callers until their action changes. Postgres announces each change, and the replica's listener hears it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

import psycopg

from countersign.ledger.action import Action
from countersign.ledger.ledger import Ledger

RETRY_SECONDS = 0.5


class Watch:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._held: defaultdict[int, set[asyncio.Event]] = defaultdict(set)
        self.is_closing = False
        ledger.database.listener.subscribe("actions", self._wake, after_gap=self._wake_all)

    @property
    def held(self) -> int:
        return sum(map(len, self._held.values()))

    def close(self) -> None:
        """The replica is stopping, so everyone is answered now, and can go on with another."""
        self.is_closing = True
        self._wake_all()

    async def hold(self, action: Action, is_waiting: Callable[[Action], bool], seconds: float) -> Action:
        """The action once it has stopped waiting, or as it was last seen when the time is up."""
        clock, changed = asyncio.get_running_loop().time, asyncio.Event()
        deadline = clock() + seconds
        self._held[action.id].add(changed)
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

    async def _wake(self, action_id: str) -> None:
        for changed in self._held.get(int(action_id), ()) if action_id.isdecimal() else ():
            changed.set()

    def _wake_all(self) -> None:
        for held in self._held.values():
            for changed in held:
                changed.set()

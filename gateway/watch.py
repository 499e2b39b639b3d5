"""Holds callers until their action changes. Postgres announces each change, and the replica's listener hears it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

import psycopg

from countersign.ledger import answers
from countersign.ledger.action import OPEN, Action
from countersign.ledger.change import Change
from countersign.ledger.ledger import Ledger

RETRY_SECONDS = 0.5


class Watch:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._held: defaultdict[int, set[asyncio.Event]] = defaultdict(set)
        self._endings: dict[int, tuple[Action, str | None]] = {}  # of held actions that this replica has ended
        self.is_closing = False
        self.announcements = 0  # of any action, so far
        ledger.database.listener.subscribe("actions", self._wake, after_gap=self._wake_all)
        ledger.subscribe(self._pass_on_ending)

    @property
    def held(self) -> int:
        return sum(map(len, self._held.values()))

    def close(self) -> None:
        """End every hold, since the replica is stopping. The callers can go on with another."""
        self.is_closing = True
        self._wake_all()

    async def hold(
        self, action: Action, is_waiting: Callable[[Action], bool], seconds: float, read_after: int | None = None
    ) -> tuple[Action, str | None]:
        """Wait until the action stops waiting or the time is up. Return it, with any result that was read with it.

        `read_after` is what `announcements` was before `action` was read. If none has come since, it is still current.
        """
        clock, changed, result = asyncio.get_running_loop().time, asyncio.Event(), None
        deadline, is_over = clock() + seconds, False
        self._held[action.id].add(changed)
        if read_after != self.announcements:
            changed.set()
        try:
            while is_waiting(action) and not self.is_closing:
                try:
                    async with asyncio.timeout_at(deadline):
                        await changed.wait()
                        # The announcement of this replica's own save often arrives before that save returns.
                        await self._ledger.wait_for_save(action.id)
                except TimeoutError:
                    is_over = True
                # Postgres does not announce the start of a run, so an approved call is read once more at the end.
                if changed.is_set() or action.state == "approved":
                    changed.clear()
                    try:
                        action, result = await self._current(action.id)
                    except psycopg.OperationalError:
                        asyncio.get_running_loop().call_later(RETRY_SECONDS, changed.set)
                if is_over or clock() >= deadline:
                    break
            return action, result
        finally:
            self._held[action.id].discard(changed)
            if not self._held[action.id]:
                del self._held[action.id]
                self._endings.pop(action.id, None)

    async def _current(self, action_id: int) -> tuple[Action, str | None]:
        return self._endings.get(action_id) or await answers.with_result(self._ledger.database, action_id)

    def _pass_on_ending(self, change: Change) -> None:
        """Give an ending that this replica has committed to the callers that it holds, so that they need no read."""
        action = change.action
        if action.state not in OPEN and action.id in self._held:
            self._endings[action.id] = action, change.result
            for changed in self._held[action.id]:
                changed.set()

    async def _wake(self, action_id: str) -> None:
        self.announcements += 1
        for changed in self._held.get(int(action_id), ()) if action_id.isdecimal() else ():
            changed.set()

    def _wake_all(self) -> None:
        self.announcements += 1
        for held in self._held.values():
            for changed in held:
                changed.set()

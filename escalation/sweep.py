"""Deadlines are rows. This looks for those that have passed, and is safe to run on every replica at once."""

import asyncio
import time

import psycopg
import structlog

from countersign.ledger import outbox, pause, store
from countersign.ledger.action import Action
from countersign.ledger.ledger import Ledger
from countersign.ledger.origin import origin_of
from countersign.text.i18n import say

log = structlog.get_logger()

BATCH = 50


class Sweep:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._finished_at = time.monotonic()

    @property
    def age_seconds(self) -> float:
        return time.monotonic() - self._finished_at

    async def run(self) -> None:
        ledger, broken = self._ledger, set[int]()
        while True:
            due = await store.due(ledger.database, ledger.clock.now(), BATCH + len(broken))
            due = [action for action in due if action.id not in broken]
            if any(action.is_held for action in due):
                await pause.remind_admins(ledger)  # before the steps, which move the deadlines on
            await asyncio.gather(*(self._step(action, broken) for action in due))
            self._finished_at = time.monotonic()
            if len(due) < BATCH:
                return

    async def _step(self, action: Action, broken: set[int]) -> None:
        """One request that cannot be stepped must not stop the others."""
        try:
            await self._ledger.change(action)
        except psycopg.OperationalError:
            raise
        except Exception:
            broken.add(action.id)
            log.exception("sweep_failed", action=action.ref)
            text = say(
                "The clocks of {ref} keep failing, so it cannot escalate. The log has the error.", ref=action.ref
            )
            await outbox.tell_of_trouble(self._ledger.database, f"sweep:{action.ref}", text, origin_of(action).reply_to)

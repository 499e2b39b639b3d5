"""The readiness checks behind `/readyz`."""

import asyncio
from dataclasses import dataclass

from slack_sdk.socket_mode.aiohttp import SocketModeClient

from countersign.db.locks import Locks
from countersign.jobs.workers import Workers
from countersign.ledger.ledger import Ledger
from escalation.sweep import Sweep

PROBE_SECONDS = 2


@dataclass
class Health:
    ledger: Ledger
    locks: Locks
    workers: Workers
    sweep: Sweep
    socket: SocketModeClient | None = None
    _probe: asyncio.Task[bool] | None = None

    async def parts(self, needs_socket: bool) -> dict[str, bool]:
        parts = {
            "database": await self._database_answers(),
            "locks": self.locks.is_connected,
            "listener": self.ledger.database.listener.is_listening,
            "worker": self.workers.alive,
            "sweep": self.sweep.age_seconds < self.ledger.timings.sweep_stale_after,
        }
        if needs_socket:
            parts["socket"] = self.socket is not None and await self.socket.is_connected()
        return parts

    async def _database_answers(self) -> bool:
        """Return True if Postgres answers in time. A hung probe is reused, since cancelling it would hang too."""
        if not self._probe or self._probe.done():
            self._probe = asyncio.create_task(self.ledger.database.answers())
        done, _ = await asyncio.wait([self._probe], timeout=PROBE_SECONDS)
        return any(probe.result() for probe in done)

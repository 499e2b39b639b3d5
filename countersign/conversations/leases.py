"""A conversation is worked on by one replica at a time: the one whose session id is in its row, as `lease_holder`.

The statement that stores a message or a vote takes the lease, if its job starts in the same replica. The statement that
pauses or ends the turn gives it back, and fails if another replica has taken over. A lease ends with its holder's
session (`countersign/db/locks.py`), so it needs no renewal.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import psycopg

from countersign.db.database import Database, Session
from countersign.db.locks import LockLost, Locks


@dataclass
class Lease:
    conversation: str
    holder: int | None  # the holder's session id; ids are never reused, so it serves as a fencing token
    is_released: bool = False

    async def confirm(self, transaction: Session) -> None:
        """Raise `LockLost` if another replica has taken over. Otherwise none can until the transaction ends."""
        if not await transaction.rows(
            """SELECT FROM conversations WHERE id = %(id)s AND lease_holder IS NOT DISTINCT FROM %(holder)s
               FOR NO KEY UPDATE""",
            {"id": self.conversation, "holder": self.holder},
        ):
            raise LockLost


class Leases:
    def __init__(self, database: Database, locks: Locks) -> None:
        self._database = database
        self._locks = locks

    @asynccontextmanager
    async def hold(self, conversation: str) -> AsyncIterator[Lease]:
        """Wait for the lease, and hold it during the block. If it is lost, cancel the block and raise `LockLost`."""
        async with self.expect(conversation) as lease:
            await self.take(lease)
            yield lease

    @asynccontextmanager
    async def expect(self, conversation: str) -> AsyncIterator[Lease]:
        """Like `hold`, for a lease that this replica probably has. The block must check that, and `take` it if not."""
        async with self._locks.local(conversation):
            if not self._locks.is_connected:
                await self._locks.open()
            if not (holder := self._database.session_id):
                raise LockLost
            lease = Lease(conversation, holder)
            try:
                async with self._locks.cancelled_if_lost(holder):
                    yield lease
            finally:
                if not lease.is_released and holder == self._database.session_id:
                    with suppress(psycopg.OperationalError):  # `release_unused` will try again
                        await self._release(conversation, holder)

    async def take(self, lease: Lease) -> None:
        """Wait until the lease is ours. If it already is, nothing is written."""
        wanted = {"id": lease.conversation, "holder": lease.holder}
        while not await self._database.rows("SELECT WHERE take_lease(%(id)s, %(holder)s)", wanted):
            await asyncio.sleep(self._database.timings.lock_poll_every)

    async def release_unused(self) -> None:
        """Give back this replica's leases that no job here holds, as when a job went back to the queue unstarted."""
        holder = self._database.session_id
        for row in await self._database.rows(
            "SELECT id FROM conversations WHERE lease_holder = %(it)s", {"it": holder}
        ):
            if not (lock := self._locks.local(row["id"])).locked():
                async with lock:
                    await self._release(row["id"], holder)

    async def _release(self, conversation: str, holder: int | None) -> None:
        await self._database.rows(
            "UPDATE conversations SET lease_holder = NULL WHERE id = %(id)s AND lease_holder = %(holder)s",
            {"id": conversation, "holder": holder},
        )

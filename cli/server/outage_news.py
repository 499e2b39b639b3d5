"""Notifies the admins when a tool server has been down for a minute, and when it is back."""

from datetime import datetime, timedelta
from uuid import UUID

from countersign.db.clock import Clock
from countersign.db.database import Database
from countersign.ledger import outbox
from countersign.ledger.origin import ADMINS
from countersign.text.i18n import Message, message
from countersign.tools.servers import ToolServers

WORTH_TELLING = timedelta(minutes=1)
ALL_CLEAR = timedelta(seconds=15)  # three checks in a row


class OutageNotices:
    """Tracks each outage in one row that all replicas share. Each replica that finds the server down refreshes it.

    So an outage is reported once, even across restarts, and a server is not "back" while any replica finds it down.
    """

    def __init__(self, database: Database, clock: Clock, servers: ToolServers) -> None:
        self._database = database
        self._clock = clock
        self._servers = servers
        self._down_since: dict[str, datetime] = {}

    async def look(self) -> None:
        now, servers = self._clock.now(), self._servers
        down = servers.outages
        self._down_since = since = {name: self._down_since.get(name, now) for name in down}
        rows = await self._database.rows(
            """WITH seen AS (UPDATE outages SET seen_at = greatest(seen_at, %(now)s) WHERE server = ANY(%(down)s))
               SELECT server, id, seen_at FROM outages""",
            {"now": now, "down": list(down)},
        )
        for name in down.keys() - {row["server"] for row in rows}:
            if now - since[name] >= WORTH_TELLING:
                await self._begin(name, down[name], now)
        for row in rows:
            if row["server"] not in down and now - row["seen_at"] >= ALL_CLEAR:
                await self._end(row["server"], row["id"], row["seen_at"])

    async def _begin(self, name: str, problem: str | Message, now: datetime) -> None:
        text = message(
            "The tool server {server} has been down for a minute, so its tools cannot run. {problem}",
            server=name,
            problem=problem,
        )
        async with self._database.exclusively("outages") as session:
            for row in await session.rows(
                "INSERT INTO outages (server, seen_at) VALUES (%(name)s, %(now)s) ON CONFLICT DO NOTHING RETURNING id",
                {"name": name, "now": now},
            ):
                await outbox.tell(session, ADMINS, f"server-down:{row['id']}", text)

    async def _end(self, name: str, outage: UUID, seen_at: datetime) -> None:
        async with self._database.exclusively("outages") as session:
            ended = await session.rows(
                "DELETE FROM outages WHERE id = %(id)s AND seen_at = %(seen_at)s RETURNING id",
                {"id": outage, "seen_at": seen_at},
            )
            if ended and name in self._servers.names:  # or else it was taken out of agent.yaml
                text = message("The tool server {server} is back.", server=name)
                await outbox.tell(session, ADMINS, f"server-back:{outage}", text)

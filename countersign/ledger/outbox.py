"""The transactional outbox: what the bot has to say apart from cards, stored first and sent by a job."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from countersign.db.database import Session, storable
from countersign.db.job import job
from countersign.text.i18n import say

ADMINS = "admins"  # an audience, like a conversation
Kind = Literal["answer", "notice", "held"]


@dataclass(frozen=True)
class Outgoing:
    id: int
    kind: Kind
    text: str
    tried_at: datetime | None  # when an earlier job began to send it


async def tell(session: Session, audience: str, key: str, text: str, kind: Kind = "notice") -> None:
    """Say something once: the same key is never said again, by any replica."""
    await session.write(
        """WITH said AS (
               INSERT INTO outbox (audience, key, kind, text) VALUES (%(audience)s, %(key)s, %(kind)s, %(text)s)
               ON CONFLICT DO NOTHING RETURNING id
           )
           SELECT enqueue(%(jobs)s) FROM said""",
        {"audience": audience, "key": key, "kind": kind, "text": storable(text)},
        [job("speak", audience)],
    )


async def tell_of_trouble(session: Session, key: str, for_admins: str, conversation: str | None) -> None:
    await tell(session, ADMINS, key, for_admins)
    if conversation:
        apology = say("Something went wrong on my side. I keep trying, and the admins have been told.")
        await tell(session, conversation, key, apology)


async def take_unsent(session: Session, audience: str) -> list[Outgoing]:
    """Hold the lock of the audience's outbox."""
    rows = await session.rows(
        """WITH tried AS (UPDATE outbox SET tried_at = now() WHERE audience = %(audience)s AND tried_at IS NULL)
           SELECT id, kind, text, tried_at FROM outbox WHERE audience = %(audience)s AND NOT sent ORDER BY id""",
        {"audience": audience},
    )
    return [Outgoing(**row) for row in rows]


async def mark_sent(session: Session, outgoing: Outgoing) -> None:
    await session.rows("UPDATE outbox SET sent = true WHERE id = %(id)s", {"id": outgoing.id})

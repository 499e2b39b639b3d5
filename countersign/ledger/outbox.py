"""The transactional outbox: what the bot has to say apart from cards, stored first and sent by a job."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from countersign.db.database import Database, Errand, Session, storable
from countersign.db.job import Job, job
from countersign.ledger import sent_messages, store
from countersign.ledger.origin import ADMINS, origin_of
from countersign.text.i18n import say

Kind = Literal["answer", "notice", "held"]
APPROVERS_WORDS = "words:"  # how the key begins of a reason or an answer that is passed on as written
_FIELDS = "id, key, kind, text, tried_at, tried_at IS NULL OR is_accounted_for AS is_accounted_for"
_MARK_SENT = Errand(
    "sent",
    """marked AS (
        UPDATE outbox SET sent = true WHERE id = ANY(ARRAY(SELECT json_array_elements_text(%(sent)s)::bigint))
    )""",
)


@dataclass(frozen=True)
class Outgoing:
    id: int
    key: str
    kind: Kind
    text: str
    tried_at: datetime | None  # when an earlier job began to send it
    is_accounted_for: bool  # whatever of it was tried is among its posts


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


async def tell_of_trouble(session: Session, key: str, for_admins: str, reply_to: str | None) -> None:
    await tell(session, ADMINS, key, for_admins)
    if reply_to:
        apology = say("Something went wrong on my side. I keep trying, and the admins have been told.")
        await tell(session, reply_to, key, apology)


async def tell_of_failing_job(session: Session, job_id: int, failing: Job) -> None:
    """It is still retried, but those who wait on it hear why."""
    task, ids = failing.task, list(failing.ids)
    text = say("The job {task} {ids} keeps failing. I keep trying. The log has the error.", task=task, ids=ids)
    reply_to = str(ids[0]) if task == "advance" else None
    for found in await store.read(session, "WHERE id = %(id)s", {"id": ids[0]}) if task == "execute" else ():
        reply_to = origin_of(found.outline if isinstance(found, store.Unreadable) else found).reply_to
    await tell_of_trouble(session, f"trouble:{job_id}", text, reply_to)


async def take_unsent(session: Session, audience: str) -> list[Outgoing]:
    """Hold the lock of the audience's outbox."""
    rows = await session.rows(
        f"""WITH tried AS (
               UPDATE outbox SET tried_at = coalesce(tried_at, now()), is_accounted_for = false
               WHERE audience = %(audience)s AND (tried_at IS NULL OR is_accounted_for)
           )
           SELECT {_FIELDS} FROM outbox
           WHERE audience = %(audience)s AND NOT sent ORDER BY id""",
        {"audience": audience},
    )
    return [Outgoing(**row) for row in rows]


async def held_replies(session: Session, audience: str, action_id: int) -> list[Outgoing]:
    """Those that were sent, and name this action."""
    rows = await session.rows(
        f"""SELECT {_FIELDS} FROM outbox
           WHERE audience = %(audience)s AND kind = 'held' AND sent AND %(id)s = ANY(string_to_array(text, ' '))""",
        {"audience": audience, "id": str(action_id)},
    )
    return [Outgoing(**row) for row in rows]


async def put_back(session: Session, unsent: list[Outgoing]) -> None:
    """For a job that stops short, and has saved the posts that it tried."""
    if ids := [outgoing.id for outgoing in unsent if outgoing.is_accounted_for]:
        await session.rows("UPDATE outbox SET is_accounted_for = true WHERE id = ANY(%(ids)s::bigint[])", {"ids": ids})


async def mark_sent(database: Database, outgoing: Outgoing) -> None:
    await database.run_errand(_MARK_SENT, [outgoing.id], within=sent_messages.RECEIPT_DELAY)

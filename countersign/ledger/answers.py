"""The answer to a client's call: the tool's whole result, and whether the caller has collected it."""

from datetime import datetime

from countersign.db.database import Session
from countersign.ledger.action import Action
from countersign.ledger.store import FIELDS, as_action

_DIGITS = 12


async def result_of(session: Session, action: Action) -> str | None:
    rows = await session.rows("SELECT result FROM answers WHERE action = %(id)s", {"id": action.id})
    return rows[0]["result"] if rows else None


async def with_result(session: Session, action_id: int) -> tuple[Action, str | None]:
    """Read an action that exists, and its tool's whole result if it has one."""
    query = f"SELECT {FIELDS}, result FROM actions LEFT JOIN answers ON action = id WHERE id = %(id)s"
    (row,) = await session.rows(query, {"id": action_id})
    return as_action(row), row["result"]


async def mark_collected(session: Session, action: Action, now: datetime) -> None:
    await session.rows(
        """INSERT INTO answers (action, collected_at) VALUES (%(id)s, %(now)s)
           ON CONFLICT (action) DO UPDATE SET collected_at = %(now)s WHERE answers.collected_at IS NULL""",
        {"id": action.id, "now": now},
    )


async def is_collected(session: Session, action: Action) -> bool:
    query = "SELECT FROM answers WHERE action = %(id)s AND collected_at IS NOT NULL"
    return bool(await session.rows(query, {"id": action.id}))


async def latest_of(session: Session, fingerprint: str) -> tuple[Action | None, datetime | None]:
    """The last action whose key `next_key` made from this fingerprint, and when its answer was collected."""
    rows = await session.rows(
        f"""SELECT {FIELDS}, collected_at FROM actions LEFT JOIN answers ON action = id
            WHERE conversation IS NULL AND call_key BETWEEN %(first)s AND %(last)s ORDER BY call_key DESC LIMIT 1""",
        {"first": fingerprint + "0" * _DIGITS, "last": fingerprint + "9" * _DIGITS},
    )
    return (as_action(rows[0]), rows[0]["collected_at"]) if rows else (None, None)


def next_key(fingerprint: str, latest: Action | None) -> str:
    """Return the call key for the next call with this fingerprint.

    Concurrent callers compute the same key, and the schema lets only one action have it.
    """
    return f"{fingerprint}{latest.id if latest else 0:0{_DIGITS}}"

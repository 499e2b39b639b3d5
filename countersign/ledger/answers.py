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


async def latest_of(session: Session, fingerprint: str) -> tuple[Action | None, datetime | None, int | None]:
    """Return the last action with this fingerprint, when its answer was collected, and an id for the next one.

    The id saves the next action a statement. None is reserved while the last one's answer is still to be collected,
    or if it had cards, since an equal call is then likely to join it and would leave a gap in the ids.
    """
    (row,) = await session.rows(
        f"""SELECT latest.*, CASE WHEN id IS NULL OR (collected_at IS NOT NULL AND delivery IS NULL)
                                  THEN nextval('action_ids') END AS next_id
            FROM (SELECT) AS always LEFT JOIN (
                SELECT {FIELDS}, collected_at FROM actions LEFT JOIN answers ON action = id
                WHERE conversation IS NULL AND call_key BETWEEN %(first)s AND %(last)s ORDER BY call_key DESC LIMIT 1
            ) AS latest ON true""",
        {"first": fingerprint + "0" * _DIGITS, "last": fingerprint + "9" * _DIGITS},
    )
    return as_action(row) if row["id"] else None, row["collected_at"], row["next_id"]


def next_key(fingerprint: str, latest: Action | None) -> str:
    """Return the call key for the next call with this fingerprint.

    Concurrent callers compute the same key, and the schema lets only one action have it.
    """
    return f"{fingerprint}{latest.id if latest else 0:0{_DIGITS}}"

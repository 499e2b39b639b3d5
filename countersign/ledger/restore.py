"""Makes a ledger that came from a backup safe to start on. It does not know what ran after the backup was taken."""

from datetime import UTC, datetime

from psycopg.types.json import Json

from countersign.db.database import Session
from countersign.ledger.change import SYSTEM

# Tools use action ids as idempotency keys. A fixed jump would give the same ids after each restore of one backup,
# so the ids go on from the clock, which runs faster than any installation uses them.
IDS_COUNT_FROM = datetime(2025, 1, 1, tzinfo=UTC)
IDS_A_SECOND = 10
JUMP_IF_AHEAD = 1_000_000


async def holds_a_record(session: Session) -> bool:
    has_tables = await session.rows("SELECT WHERE to_regclass('events') IS NOT NULL")
    return bool(has_tables and await session.rows("SELECT FROM events LIMIT 1"))


async def mark_restored(transaction: Session, now: datetime) -> int:
    """Pause, move the ids on, and record both. Gives the next id. It needs only the first migration's tables."""
    await transaction.rows("SELECT pg_advisory_xact_lock(hashtextextended('pause', 0))")
    has_paused = await transaction.rows("INSERT INTO pause DEFAULT VALUES ON CONFLICT DO NOTHING RETURNING is_on")
    (moved,) = await transaction.rows(
        """SELECT setval('action_ids', CASE WHEN last_value < %(clock)s THEN %(clock)s ELSE last_value + %(jump)s END)
           FROM action_ids""",
        {"clock": int((now - IDS_COUNT_FROM).total_seconds() * IDS_A_SECOND), "jump": JUMP_IF_AHEAD},
    )
    next_id: int = moved["setval"] + 1
    await _record(transaction, now, "restored", next_id=next_id)
    if has_paused:
        await _record(transaction, now, "paused")
    return next_id


async def _record(transaction: Session, now: datetime, kind: str, **detail: int) -> None:
    """Under the policy that was last in force, since none is loaded."""
    await transaction.rows(
        """INSERT INTO events (at, kind, actor, role, policy, detail)
           SELECT %(now)s, %(kind)s, %(actor)s, '', policy, %(detail)s FROM events
           ORDER BY kind = 'policy_adopted' DESC, id DESC LIMIT 1""",
        {"now": now, "kind": kind, "actor": SYSTEM, "detail": Json(detail)},
    )

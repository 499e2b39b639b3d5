"""Make a ledger that was restored from a backup safe to start on, although calls may have run since the backup."""

from datetime import UTC, datetime

from countersign.db.database import Session
from countersign.ledger.events.system import AgentPaused, Restored
from countersign.ledger.events.writer import write_under_last_policy

# Tools use action ids as idempotency keys. A fixed jump would give the same ids after each restore of one backup,
# so the ids go on from the clock, which runs faster than any installation uses them.
IDS_COUNT_FROM = datetime(2025, 1, 1, tzinfo=UTC)
IDS_A_SECOND = 10
JUMP_IF_AHEAD = 1_000_000


async def holds_a_record(session: Session) -> bool:
    has_tables = await session.rows("SELECT WHERE to_regclass('events') IS NOT NULL")
    return bool(has_tables and await session.rows("SELECT FROM events LIMIT 1"))


async def mark_restored(transaction: Session, now: datetime) -> int:
    """Pause the agent, skip the action ids ahead, record both, and return the next id.

    It needs only the tables of the first migration.
    """
    await transaction.rows("SELECT pg_advisory_xact_lock(hashtextextended('pause', 0))")
    has_paused = await transaction.rows("INSERT INTO pause DEFAULT VALUES ON CONFLICT DO NOTHING RETURNING is_on")
    (moved,) = await transaction.rows(
        """SELECT setval('action_ids', CASE WHEN last_value < %(clock)s THEN %(clock)s ELSE last_value + %(jump)s END)
           FROM action_ids""",
        {"clock": int((now - IDS_COUNT_FROM).total_seconds() * IDS_A_SECOND), "jump": JUMP_IF_AHEAD},
    )
    next_id: int = moved["setval"] + 1
    await write_under_last_policy(transaction, Restored(next_id=next_id), now)
    if has_paused:
        await write_under_last_policy(transaction, AgentPaused(), now)
    return next_id

"""How much work the queues hold."""

from countersign.db.database import Session


async def backlog(session: Session) -> dict[str, int]:
    """The jobs that are not done yet, by queue."""
    rows = await session.rows("SELECT queue_name, count(*) FROM procrastinate_jobs GROUP BY 1")
    return {row["queue_name"]: row["count"] for row in rows}

"""The admins' brake. The schema itself refuses to start a writing tool while it is on."""

from countersign.db.database import Session
from countersign.db.job import job
from countersign.ledger.change import Refused
from countersign.ledger.ledger import Ledger
from countersign.ledger.people import Actor
from countersign.text.i18n import say


async def is_paused(session: Session) -> bool:
    return bool(await session.rows("SELECT 1 FROM pause"))


async def set_paused(ledger: Ledger, actor: Actor, paused: bool) -> bool:
    """False if it was so already."""
    if not actor.is_admin:
        raise Refused(say("Only an admin can pause or resume the agent."))
    async with ledger.database.exclusively("pause") as session:
        if await is_paused(session) == paused:
            return False
        await session.rows("INSERT INTO pause DEFAULT VALUES" if paused else "DELETE FROM pause")
        await ledger.record(session, "paused" if paused else "resumed", actor.id, "admin")
        if not paused:
            held = await session.rows("SELECT DISTINCT conversation FROM actions WHERE state = 'approved'")
            await session.enqueue(*(job("advance", row["conversation"]) for row in held))
    return True

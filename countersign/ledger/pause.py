"""The global pause: while it is on, no writing tool starts. The schema itself refuses to."""

from countersign.db.database import Session
from countersign.ledger import store
from countersign.ledger.change import Refused
from countersign.ledger.ledger import Ledger
from countersign.ledger.origin import origin_of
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
            held = await store.select(session, "WHERE state = 'approved' ORDER BY id")
            await session.enqueue(*(origin_of(action).wake_up for action in held))
    return True

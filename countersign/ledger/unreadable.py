"""Report rows that cannot be read as actions, as after a bad edit by hand, and skip them so that others go on."""

from typing import LiteralString

import structlog

from countersign.db.database import Parameters, Session
from countersign.ledger import outbox, store
from countersign.ledger.action import OPEN, Action
from countersign.ledger.origin import origin_of
from countersign.ledger.store import Unreadable
from countersign.text.i18n import message

log = structlog.get_logger()


async def select_readable(session: Session, clauses: LiteralString, parameters: Parameters) -> list[Action]:
    found = await store.read(session, clauses, parameters)
    for each in found:
        if isinstance(each, Unreadable):
            await report(session, each)
    return [each for each in found if isinstance(each, Action)]


async def report(session: Session, unreadable: Unreadable) -> None:
    """Log an unreadable row. Tell the admins once, and also its requester if the request is still open."""
    action = unreadable.outline
    log.error("action_unreadable", action=action.ref, fault=unreadable.fault)
    text = message(
        "I cannot read the stored record of {ref} ({fault}). It is set aside, and the other requests go on. "
        "Mend its row in the table `actions`, and I will take it up again.",
        ref=action.ref,
        fault=unreadable.fault,
    )
    reply_to = origin_of(action).reply_to if action.state in OPEN else None
    await outbox.tell_of_trouble(session, f"unreadable:{action.ref}", text, reply_to)

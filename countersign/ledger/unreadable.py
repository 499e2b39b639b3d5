"""A row that cannot be read as an action, as after a bad edit by hand. It is reported, and holds up no other."""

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
    """The admins hear once, whoever finds it and however often. So does a requester who still waits."""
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

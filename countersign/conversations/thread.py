"""Reads a conversation's messages and calls, for the rules of `countersign/ledger/audience.py`."""

from countersign.db.database import Session
from countersign.ledger import store
from countersign.ledger.action import Action
from countersign.ledger.audience import Thread, ThreadMessage

MY_REQUESTS = "my_requests"  # the built-in tool that gives the model requests of other threads


async def load_thread(session: Session, conversation: str) -> Thread:
    rows = await session.rows(
        """SELECT id, files, strpos(steps::text, %(tool)s) > 0 AS has_listed FROM turns
           WHERE conversation = %(id)s AND state <> 'held' ORDER BY state = 'open', ts""",
        {"id": conversation, "tool": MY_REQUESTS},
    )
    found = await store.read(session, "WHERE conversation = %(id)s ORDER BY id", {"id": conversation})
    unreadable = {each.outline.turn for each in found if isinstance(each, store.Unreadable)}
    messages = [
        ThreadMessage(row["id"], [file["id"] for file in row["files"]], row["has_listed"], row["id"] in unreadable)
        for row in rows
    ]
    return Thread(messages, [each for each in found if isinstance(each, Action) and not each.is_erased])

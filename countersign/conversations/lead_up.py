"""The earlier messages of a request that took several: "Refund 60,000", "Which order?", "C002"."""

from countersign.conversations.turns import Turn
from countersign.db.database import Session
from countersign.ledger.audience import Thread

MOST_MESSAGES = 4


async def lead_up(session: Session, turn: Turn, tool: str, thread: Thread) -> dict[int, str]:
    """Return the requester's messages since their last completed request, by turn and oldest first, not yet masked."""
    if turn.is_first:
        return {}
    # Only messages that the model answered count. One that got a notice instead was blocked or failed.
    rows = await session.rows(
        """SELECT turns.id, turns.text FROM turns JOIN outbox ON audience = conversation AND key = 'answer:' || turns.id
           WHERE conversation = %(id)s AND requester = %(who)s AND kind = 'answer' AND turns.text <> ''
           ORDER BY ts DESC LIMIT %(most)s""",
        {"id": turn.conversation, "who": turn.requester, "most": MOST_MESSAGES},
    )
    calls = thread.calls
    met = {call.turn for call in calls if call.state == "done" and (call.tool == tool or call.approval.reviews)}
    messages: dict[int, str] = {}
    for row in rows:
        if row["id"] in met:
            break
        text = row["text"]
        for call in calls:  # hide each call's secrets here, since a summary may have removed the call from the thread
            text = call.conceal(text)
        messages = {row["id"]: text} | messages
    return messages

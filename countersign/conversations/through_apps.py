"""Limits the messages that apps send in a person's name, so that an app which answers the bot cannot start a loop."""

from datetime import datetime, timedelta

from countersign.db.database import Session
from countersign.ledger import outbox
from countersign.text.i18n import message

MOST_IN_A_ROW = 20
WITHIN = timedelta(days=1)


async def admit(session: Session, user: str, ts: str, now: datetime) -> bool:
    """Return whether to accept another message that an app sent in this user's name.

    The first refusal is explained to the user. Later ones get no reply, which ends a loop.
    """
    (row,) = await session.rows(
        """WITH recent AS (
               SELECT id, ts, is_from_app FROM turns WHERE requester = %(user)s AND received_at > %(since)s
           )
           SELECT count(*), max(id) AS last FROM recent
           WHERE ts <> %(ts)s AND id > (SELECT coalesce(max(id), 0) FROM recent WHERE NOT is_from_app)""",
        {"user": user, "ts": ts, "since": now - WITHIN},
    )
    if row["count"] < MOST_IN_A_ROW:
        return True
    text = message(
        "Apps have sent me {count} messages in a row in your name, so I skip this one and any more, in case it is a "
        "loop. Type a message to me in Slack, and I will take them again.",
        count=MOST_IN_A_ROW,
    )
    await outbox.tell(session, user, f"through apps:{row['last']}", text)
    return False

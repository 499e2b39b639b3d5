"""Record refused attempts on a request. Only an event is written: the action is not saved, and no card is updated."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

import psycopg
import structlog

from countersign.ledger import store
from countersign.ledger.change import NotAllowed
from countersign.ledger.events.approval import AttemptRefused
from countersign.ledger.events.writer import NewEvent, as_parameter, insert_events
from countersign.ledger.evidence import messages_in, names_in, recordable
from countersign.ledger.ledger import Ledger
from countersign.text.i18n import Message
from countersign.text.messages import reason_of

log = structlog.get_logger()

MOST_ON_A_REQUEST = 10  # the most refusals recorded for one person on one request
MOST_IN_AN_HOUR = 60
LONGEST_REASON = 500

_EARLIER = """
    SELECT count(*) AS attempts,
           bool_or(detail ->> 'tried' = %(tried)s AND coalesce(content ->> 'text', %(text)s) = %(text)s) AS is_repeat,
           (SELECT count(*) FROM events WHERE kind = 'refused' AND actor = %(user)s AND at > %(hour_ago)s) AS recent
    FROM events WHERE kind = 'refused' AND action = %(id)s AND actor = %(user)s"""
# The row lock puts the event wholly before or after a change of the action, so the state that it records is true.
# Two refusals at once have the same `attempt`, and a unique index lets only one of them in.
_REQUEST = "SELECT id, version, state FROM actions WHERE id = %(id)s FOR SHARE"
_INSERT = insert_events(_REQUEST) + " ON CONFLICT DO NOTHING"


@asynccontextmanager
async def recording_refusal(ledger: Ledger, user: str, action_id: int, tried: str) -> AsyncIterator[None]:
    """Record a `NotAllowed` that the block raises, and raise it again even if it could not be recorded.

    `tried` names the button or the command.
    """
    try:
        yield
    except NotAllowed as refusal:
        try:
            await _record(ledger, user, action_id, tried, reason_of(refusal))
        except (psycopg.OperationalError, store.Unreadable):
            log.warning("refusal_not_recorded", action=action_id, user=user, tried=tried)
        raise


async def _record(ledger: Ledger, user: str, action_id: int, tried: str, reason: str | Message) -> None:
    if not (action := await store.by_id(ledger.database, action_id)):
        return
    now, text = ledger.clock.now(), recordable(action, action.conceal(str(reason)))[:LONGEST_REASON]
    (earlier,) = await ledger.database.rows(
        _EARLIER, {"id": action_id, "user": user, "tried": tried, "text": text, "hour_ago": now - timedelta(hours=1)}
    )
    room = min(MOST_ON_A_REQUEST - earlier["attempts"], MOST_IN_AN_HOUR - earlier["recent"])
    if earlier["is_repeat"] or room <= 0:
        return
    kept_text = None if action.is_erased else text
    event = AttemptRefused(actor=user, tried=tried, attempt=earlier["attempts"] + 1, at_limit=room == 1, text=kept_text)
    messages = messages_in(action, {"text": reason}) if len(text) < LONGEST_REASON else {}
    evidence = {} if action.is_erased else names_in(event, ledger.directory) | messages
    new = NewEvent(event, now, ledger.policy.digest, evidence=evidence)
    await ledger.database.rows(_INSERT, {"id": action_id, "events": as_parameter([new])})

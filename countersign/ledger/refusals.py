"""Refused attempts on a request. Each is an event alone: the request is not saved, so no card is drawn again."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

import psycopg
import structlog
from psycopg.types.json import Json

from countersign.ledger import store
from countersign.ledger.change import EVIDENCE, Refused
from countersign.ledger.evidence import names_in, recordable
from countersign.ledger.ledger import Ledger

log = structlog.get_logger()

MOST_ON_A_REQUEST = 10  # of one person
MOST_IN_AN_HOUR = 60
LONGEST_REASON = 500

# The row lock puts it wholly before or after a change, so that its state is true of its place in the record.
# Two at once would take the same `attempt`, which a unique index allows only one of them.
_RECORD = """
    WITH earlier AS (
        SELECT count(*) AS attempts, bool_or(
                   detail ->> 'tried' = %(tried)s AND coalesce(content ->> 'text', %(text)s) = %(text)s) AS is_repeat
        FROM events WHERE kind = 'refused' AND action = %(id)s AND actor = %(user)s
    ), lately AS (
        SELECT count(*) AS recent FROM events WHERE kind = 'refused' AND actor = %(user)s AND at > %(hour_ago)s
    ), request AS (SELECT id, version, state FROM actions WHERE id = %(id)s FOR SHARE)
    INSERT INTO events (action, version, at, kind, state, actor, role, policy, detail, content)
    SELECT id, version, %(now)s, 'refused', state, %(user)s, '', %(policy)s,
           json_strip_nulls(json_build_object('tried', %(tried)s::text, 'attempt', attempts + 1,
               'at_limit', nullif(attempts + 1 = %(most)s OR recent + 1 = %(most_lately)s, false))),
           %(content)s
    FROM request, earlier, lately WHERE is_repeat IS NOT TRUE AND attempts < %(most)s AND recent < %(most_lately)s
    ON CONFLICT DO NOTHING"""


@asynccontextmanager
async def recording_refusal(ledger: Ledger, user: str, action_id: int, tried: str) -> AsyncIterator[None]:
    """`tried` names the button or the command. The person is told why even if the record is out of reach."""
    try:
        yield
    except Refused as refusal:
        try:
            await _record(ledger, user, action_id, tried, str(refusal))
        except (psycopg.OperationalError, store.Unreadable):
            log.warning("refusal_not_recorded", action=action_id, user=user, tried=tried)
        raise


async def _record(ledger: Ledger, user: str, action_id: int, tried: str, reason: str) -> None:
    if not (action := await store.by_id(ledger.database, action_id)):
        return
    now, text = ledger.clock.now(), recordable(action, action.conceal(reason))[:LONGEST_REASON]
    content = None if action.is_erased else Json({"text": text, EVIDENCE: names_in(user, {}, ledger.directory)})
    await ledger.database.rows(
        _RECORD,
        {"id": action_id, "user": user, "tried": tried, "text": text, "content": content, "now": now}
        | {"policy": ledger.policy.digest, "hour_ago": now - timedelta(hours=1)}
        | {"most": MOST_ON_A_REQUEST, "most_lately": MOST_IN_AN_HOUR},
    )

"""Erases what was said and done in finished conversations. The events that say who did what, and when, stay."""

from datetime import datetime

from psycopg.types.json import Json

from countersign.db.database import Database, Session
from countersign.ledger import store
from countersign.ledger.action import Action, Outcome, Review

BATCH = 200

_FINISHED = """
    SELECT id FROM conversations conversation
    WHERE id > %(after)s AND id = coalesce(%(only)s, id) AND created_at < %(before)s
      AND EXISTS (SELECT FROM turns WHERE turns.conversation = conversation.id AND text <> '')
      AND NOT EXISTS (SELECT FROM turns WHERE turns.conversation = conversation.id
                      AND (state <> 'closed' OR received_at >= %(before)s))
      AND NOT EXISTS (SELECT FROM outbox WHERE audience = conversation.id AND NOT sent)
      AND NOT EXISTS (SELECT FROM actions JOIN events ON events.action = actions.id
                      WHERE actions.conversation = conversation.id AND at >= %(before)s)
    ORDER BY id LIMIT %(batch)s"""
_ERASE = """
    WITH said AS (UPDATE turns SET text = '' WHERE conversation = %(id)s),
        answered AS (UPDATE outbox SET text = '' WHERE audience = %(id)s),
        audited AS (UPDATE events SET content = NULL
                   WHERE content IS NOT NULL AND action IN (SELECT id FROM actions WHERE conversation = %(id)s)),
        saved AS (DELETE FROM checkpoints WHERE thread_id = %(id)s),
        blobs AS (DELETE FROM checkpoint_blobs WHERE thread_id = %(id)s),
        writes AS (DELETE FROM checkpoint_writes WHERE thread_id = %(id)s),
        recorded AS (
            INSERT INTO events (at, kind, actor, role, policy, detail)
            SELECT %(now)s, 'purged', 'system', '', policy, %(detail)s FROM events
            WHERE action IS NULL AND kind = 'policy_adopted' ORDER BY id DESC LIMIT 1)
    UPDATE conversations SET vault = '[]' WHERE id = %(id)s"""


async def purge(database: Database, before: datetime, now: datetime, is_rehearsal: bool = False) -> int:
    """How many conversations were erased, or would be."""
    count, wanted = 0, {"after": "", "only": None, "before": before, "batch": BATCH}
    while found := [row["id"] for row in await database.rows(_FINISHED, wanted)]:
        for conversation in found:
            # The agent's own lock, so that a message arriving now finds the thread whole or empty.
            async with database.exclusively(conversation) as session:
                if await session.rows(_FINISHED, wanted | {"only": conversation}):
                    count += 1
                    if not is_rehearsal:
                        await _erase(session, conversation, now)
        wanted["after"] = found[-1]
    return count


async def _erase(session: Session, conversation: str, now: datetime) -> None:
    actions = await store.of_conversation(session, conversation)
    for action in actions:
        await store.overwrite(session, _husk(action))
    detail = {"conversation": conversation, "actions": [action.ref for action in actions]}
    await session.rows(_ERASE, {"id": conversation, "now": now, "detail": Json(detail)})


def _husk(action: Action) -> Action:
    """Built from what may stay, so that a field added later is erased unless someone says otherwise."""
    kept = {*store.COLUMNS, "verdict", "gates", "mode", "routing", "grade", "edited_by", "approved_at", "stage"}
    outcome = action.outcome
    return Action(
        **action.model_dump(include=kept - {"arguments"}),
        arguments={},
        asker={"id": action.requester, "email": "", "roles": action.asker["roles"]},
        proposed=None if action.proposed is None else {},
        confidence=action.confidence and action.confidence.model_copy(update={"summary": ""}),
        reviews=[
            Review(
                ladder=review.ladder,
                position=review.position,
                stage=review.stage,
                votes=[vote.model_copy(update={"email": ""}) for vote in review.votes],
            )
            for review in action.reviews
        ],
        outcome=outcome and Outcome(at=outcome.at, by=outcome.by, on_behalf_of=outcome.on_behalf_of),
        is_erased=True,
    )

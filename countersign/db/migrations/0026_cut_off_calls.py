"""Deny the unsent calls of model replies that were cut off, since their arguments may be incomplete.

Release 0.1.0 stored such calls and asked people to approve them. Later releases never store them.
"""

import json
from typing import Any

import ormsgpack
from psycopg import AsyncConnection
from psycopg.rows import DictRow

WHY = "The model's reply was cut off, so this call may not be what it meant."
REASON_KEYS = ("stopReason", "normalized_finish_reason", "finish_reason", "stop_reason", "done_reason")
FINISHED = {
    *("end_turn", "stop", "stop_sequence", "tool_use", "tool_call", "tool_calls", "function_call", "complete"),
    *("eos", "eos_token"),
}
# The journal holds the reply behind each call of an open turn.
REPLIES = """
    SELECT journal.turn, message, array_agg(actions.id) AS actions,
           max(actions.id) = (SELECT max(id) FROM actions WHERE turn = journal.turn) AS is_latest
    FROM journal JOIN actions ON actions.turn = journal.turn AND split_part(call_key, '/', 1) = message_id
    GROUP BY journal.turn, message_id"""
UNSENT = """
    SELECT id, conversation, record::text, EXISTS (SELECT FROM deliveries WHERE action = id AND was_paged) AS was_paged,
           greatest(now(), (SELECT max(at) FROM events WHERE action = actions.id)) AS at
    FROM actions WHERE id = ANY(%s) AND state IN ('pending', 'approved')"""
DENY = """
    WITH denied AS (
        UPDATE actions SET state = 'denied', version = version + 1, record = %(record)s::json WHERE id = %(id)s
        RETURNING id, version, policy
    ), audited AS (
        INSERT INTO events (action, version, at, kind, state, actor, role, policy, detail, content)
        SELECT id, version, %(at)s, 'denied', 'denied', 'system', '', policy, '{}', %(content)s::json FROM denied
    ), unlisted AS (DELETE FROM waits WHERE action = %(id)s)
    SELECT enqueue(%(jobs)s::json)"""


async def migrate(connection: AsyncConnection[DictRow]) -> None:
    async with connection.cursor("replies") as replies:
        await replies.execute(REPLIES)
        async for row in replies:
            if calls := calls_if_cut_off(row["message"]):
                for action in await (await connection.execute(UNSENT, [row["actions"]])).fetchall():
                    await _deny(connection, action)
                if row["is_latest"] and calls > len(row["actions"]):
                    # Resuming the turn would submit the reply's other calls.
                    await connection.execute("UPDATE turns SET is_stopped = true WHERE id = %s", [row["turn"]])


def calls_if_cut_off(message: bytes) -> int:
    """Return how many calls a stored reply makes, or 0 if it is whole or cannot be read."""
    try:
        reply = _unpack(message)[2]  # LangGraph stores a module, a class, and then the fields
        metadata = reply["response_metadata"]
        reasons = [(metadata.get("incomplete_details") or {}).get("reason"), *map(metadata.get, REASON_KEYS)]
        named = {str(reason).lower() for reason in reasons if reason}
        return len(reply["tool_calls"]) if named and named.isdisjoint(FINISHED) else 0
    except (AttributeError, LookupError, TypeError, ValueError):
        return 0


def _unpack(data: bytes) -> Any:
    return ormsgpack.unpackb(data, ext_hook=lambda _, inner: _unpack(inner), option=ormsgpack.OPT_NON_STR_KEYS)


async def _deny(connection: AsyncConnection[DictRow], action: DictRow) -> None:
    """Its deadline stays, and the next sweep clears that."""
    record = json.loads(action["record"])
    if isinstance(record, dict):
        record["outcome"] = {"at": action["at"].isoformat(), "by": "", "on_behalf_of": "", "text": WHY, "cause": ""}
    jobs = [("agent", "advance", action["conversation"]), ("slack", "show", action["id"])]
    jobs += [("pager", "page", action["id"])] if action["was_paged"] else []
    listed = [{"queue": queue, "task": task, "args": {"ids": [subject]}} for queue, task, subject in jobs]
    texts = {"record": json.dumps(record), "content": json.dumps({"text": WHY}), "jobs": json.dumps(listed)}
    await connection.execute(DENY, action | texts)

"""The only code that inserts audit events."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, LiteralString

from psycopg.types.json import Json

from countersign.db.database import Session
from countersign.ledger.events.stored import EVIDENCE, AnyEvent
from countersign.ledger.events.system import SystemEvent
from countersign.text.i18n import Message

NO_ACTION = "SELECT NULL::bigint AS id, NULL::integer AS version, NULL AS state"
LAST_ADOPTED = "SELECT policy FROM events WHERE action IS NULL AND kind = 'policy_adopted' ORDER BY id DESC LIMIT 1"
_LAST_POLICY = f"SELECT coalesce(({LAST_ADOPTED}), (SELECT policy FROM events ORDER BY id DESC LIMIT 1)) AS digest"


@dataclass
class NewEvent:
    """An event that is about to be written."""

    event: AnyEvent
    at: datetime
    policy: str  # the digest of the one in force
    state: str | None = None  # the action's, after the event. None: whatever its row says
    evidence: dict[str, Any] = field(default_factory=dict)
    messages: dict[str, str | Message] = field(default_factory=dict)  # by field. They are saved as part of the evidence


def insert_events(subject: LiteralString) -> LiteralString:
    """Return SQL that inserts the parameter `events`, to run alone or as part of a larger statement.

    `subject` is a query for the `id`, `version` and `state` of their action. If it finds no row, nothing is inserted.
    """
    return f"""
        INSERT INTO events (action, version, at, kind, state, actor, role, policy, detail, content)
        SELECT subject.id, subject.version, at, kind, coalesce(event.state, subject.state), actor, role, policy,
               detail, content
        FROM ({subject}) AS subject, json_to_recordset(%(events)s) AS event(
            at timestamptz, kind text, state text, actor text, role text, policy text, detail json, content json)"""


def as_parameter(events: Iterable[NewEvent]) -> Json:
    """Return the value of the parameter `events` that `insert_events` reads."""
    return Json([_row(each) for each in events])


async def write_event(session: Session, new: NewEvent) -> None:
    """Write an event that is about no single action."""
    await session.rows(insert_events(NO_ACTION), {"events": as_parameter([new])})


async def write_under_last_policy(session: Session, event: SystemEvent, at: datetime) -> None:
    """Write an event under the policy that was last in force, for a command that has loaded none.

    Nothing is written to an empty record, which has no policy to name.
    """
    (last,) = await session.rows(_LAST_POLICY)
    if last["digest"]:
        await write_event(session, NewEvent(event, at, last["digest"]))


def _row(new: NewEvent) -> dict[str, Any]:
    event, content = new.event, new.event.content()
    return {
        "at": new.at.isoformat(),
        "kind": event.kind,
        "state": new.state,
        "actor": event.actor,
        "role": event.role,
        "policy": new.policy,
        "detail": event.detail(),
        "content": (content or {}) | {EVIDENCE: new.evidence} if new.evidence else content,
    }

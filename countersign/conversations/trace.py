"""The steps of a turn in order: what the agent noted, merged with its actions' audit events."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from countersign.db.database import Session
from countersign.ledger.action import Action, ref_of


@dataclass(frozen=True)
class TraceEntry:
    at: datetime
    name: str
    detail: dict[str, Any]  # never content, so it needs no masking

    def __str__(self) -> str:
        facts = [f"{name}={_plain(value)}" for name, value in self.detail.items() if value not in ("", None, [])]
        return " ".join([f"{self.at.astimezone(UTC):%m-%d %H:%M:%S.%f}"[:-3], f"{self.name:<18}", *facts]).rstrip()


async def trace_of(session: Session, action: Action, whole_conversation: bool = False) -> list[TraceEntry]:
    """Return the steps of an action's turn, or of its whole conversation.

    For a client's call, return only its events.
    """
    wanted = {"id": action.id, "conversation": action.conversation, "turn": None if whole_conversation else action.turn}
    turns = await session.rows(
        """SELECT received_at, steps FROM turns
           WHERE conversation = %(conversation)s AND id = coalesce(%(turn)s, id)""",
        wanted,
    )
    events = await session.rows(
        """SELECT action, at, kind, actor, role, detail FROM events JOIN actions ON actions.id = action
           WHERE actions.id = %(id)s OR (conversation = %(conversation)s AND turn = coalesce(%(turn)s, turn))
           ORDER BY events.id""",
        wanted,
    )
    noted = [each for row in turns for run in row["steps"] for each in run]
    steps = [TraceEntry(row["received_at"], "received", {}) for row in turns]
    steps += [TraceEntry(datetime.fromisoformat(each["at"]), each["step"], each["detail"]) for each in noted]
    for event in events:
        who = {} if event["actor"] == "system" else {"by": event["actor"], "role": event["role"]}
        steps.append(
            TraceEntry(event["at"], event["kind"], {"action": ref_of(event["action"]), **who, **event["detail"]})
        )
    return sorted(steps, key=lambda entry: entry.at)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

"""Formats audit events and trace steps for a level's context, with names, in the reader's time zone and language."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from countersign.conversations.trace import TraceEntry
from countersign.ledger.action import Action
from countersign.ledger.events.base import SYSTEM
from countersign.ledger.events.stored import StoredEvent
from countersign.ledger.evidence import KEYS_THAT_NAME_PEOPLE
from countersign.ledger.people import is_person
from countersign.text.i18n import say, word_for
from countersign.text.titles import title_of, with_titles

_NAME_PEOPLE = ("by", "place", *KEYS_THAT_NAME_PEOPLE)
_HOLD_CODES = {"by", "outcome", "reason", "verdict", "state", "mode", "routing", "channel", "tried"}
_HOLD_CODES |= {"model", "purpose", "source", "ending"}  # in the agent's steps
_FOR_AUDITORS = ("server", "definition")
_BUILT_IN_ROLES = ("admin", "member", "owner")


def as_step(event: StoredEvent) -> TraceEntry:
    """Turn an event into a step of the record, with its content in the current reader's language."""
    who = {} if event.actor == SYSTEM else {"by": event.actor, "role": event.role}
    return TraceEntry(event.at, event.kind, who | event.detail | event.said | event.translated())


def people_named(steps: Iterable[TraceEntry]) -> Iterator[str]:
    for value in (step.detail.get(key) for step in steps for key in _NAME_PEOPLE):
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str) and is_person(each):
                yield each


def call_line(action: Action, mask: Callable[[str], tuple[str, object]]) -> str:
    """Describe a call and its outcome in one line.

    Text is masked before it is truncated, since half a value would not be recognized.
    """
    arguments, _ = mask(json.dumps(action.without_secrets(action.arguments), ensure_ascii=False))
    why, _ = mask(action.shared_ending)
    was_approved = action.approvers and action.approval.approved_at and action.state != "approved"
    states = ", ".join(map(word_for, ["approved", action.state] if was_approved else [action.state]))
    return f"{action.ref} {action.tool} {arguments[:400]}: {states}. {why[:300]}".strip()


@dataclass(frozen=True)
class Reader:
    zone: ZoneInfo
    names: Mapping[str, str]  # by user id. Whoever Slack could not name goes by their id

    def line(self, step: TraceEntry) -> str:
        detail: dict[str, Any] = {key: value for key, value in step.detail.items() if value not in ("", None, [])}
        detail = {key: value for key, value in detail.items() if key not in _FOR_AUDITORS}
        who = self._value("by", detail.pop("by", ""))
        if role := detail.pop("role", ""):
            who += f" ({word_for(role) if role in _BUILT_IN_ROLES else title_of(role)})"
        facts = [f"{word_for(key)}: {self._value(key, value)}" for key, value in with_titles(detail).items()]
        return f"{self._time(step.at)} " + " · ".join(filter(None, [word_for(step.name), who, *facts]))

    def _value(self, key: str, value: object) -> str:
        match value:
            case bool():
                return say("Yes") if value else say("No")
            case list() if all(isinstance(each, str) for each in value):
                return ", ".join(self._value(key, each) for each in value)
            case str() if key in _NAME_PEOPLE and value in self.names:
                return self.names[value]
            case str() if key in _HOLD_CODES:
                return word_for(value)
            case str() if key == "until":
                return self._time(datetime.fromisoformat(value))
            case str() if key == "error":
                return value
            case str() if key != "text" and value.isprintable():
                return value
        return json.dumps(value, ensure_ascii=False)  # quoted, so that nobody's words can pass for a line of the record

    def _time(self, when: datetime) -> str:
        return f"{when.astimezone(self.zone):%Y-%m-%d %H:%M:%S}"

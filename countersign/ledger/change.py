"""A change to one action, with the audit events and the jobs that must commit with it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from countersign.db.job import Job, job
from countersign.ledger.action import OPEN, WAITS_FOR_PEOPLE, Action, Grade, Outcome, State
from countersign.ledger.journal import JournalEntry
from countersign.ledger.origin import origin_of
from countersign.ledger.people import Roster
from countersign.masking.redaction import redaction_of
from countersign.policy.model.policy import Policy

SYSTEM = "system"
QUOTES_A_TOOL = ("failed", "unknown")  # the kinds of event whose text may come from a tool
IS_SHAREABLE = "is_shareable"  # in their evidence: the text was stored as a card may show it
EVIDENCE = "@evidence"  # a key of `content`, which no name of a pin can be


@dataclass(frozen=True)
class Event:
    at: datetime
    kind: str
    state: str | None
    actor: str
    role: str
    policy: str
    detail: dict[str, Any]
    content: dict[str, Any] | None = None  # what a purge erases

    @property
    def said(self) -> dict[str, Any]:
        return readable_content(self.kind, self.content)

    def as_line(self) -> str:
        who = f"{self.actor} ({self.role})" if self.role else self.actor
        facts = self.detail | self.said
        said = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in facts.items()]
        return " ".join([f"{self.at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC", self.kind, "by", who, *said])


def readable_content(kind: str, content: Mapping[str, Any] | None) -> dict[str, Any]:
    """An event's content for a line of text: without its evidence, which is for the bundle.

    A sealed event cannot be changed, so credentials and tools' errors that release 0.2.0 stored are left out here.
    """
    said = dict(content or {})
    evidence = said.pop(EVIDENCE, {})
    if kind in QUOTES_A_TOOL and not evidence.get(IS_SHAREABLE):
        said.pop("text", None)
    return {key: redaction_of(value).shown for key, value in said.items()}


class Refused(Exception):
    """Nothing changes. The message tells the person why."""


@dataclass
class Change:
    action: Action
    policy: Policy
    now: datetime
    delegates: Mapping[str, str] = field(default_factory=dict)  # by who is away
    roster: Roster | None = None  # None while the directory is out of reach
    journal: JournalEntry | None = None  # of a new action
    result: str | None = None  # the tool's whole answer as JSON, for a client
    as_shown: Action | None = None  # what an editor was looking at, if the change has since replaced it
    has_fresh_pins: bool = False  # they were looked up for this very change
    has_new_graders: bool = False  # who have yet to be given a card
    takes_grants: list[str] = field(default_factory=list)  # the keys of those that it uses up a call of
    starts_on_grants: list[str] = field(default_factory=list)  # and of those that must still stand as it commits
    events: list[Event] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)

    def record(
        self, kind: str, actor: str = SYSTEM, role: str = "", content: dict[str, Any] | None = None, **detail: Any
    ) -> None:
        self.events.append(Event(self.now, kind, self.action.state, actor, role, self.policy.digest, detail, content))

    def grade(self, was_right: bool, by: str) -> None:
        """The first word stands."""
        self.action.autonomy.grade = self.action.autonomy.grade or Grade(was_right=was_right, at=self.now, by=by)

    def move(
        self, state: State, actor: str = SYSTEM, role: str = "", text: str = "", cause: str = "", **detail: Any
    ) -> None:
        """Change the state, and record it. The schema refuses a move that the state table lacks.

        Where `text` may be a tool's, `cause` is what people other than the requester are told in its place.
        """
        action, was = self.action, self.action.state
        action.state, text = state, action.conceal_secret_arguments(text)
        if state == "approved":
            action.approval.approved_at = self.now
        if state not in OPEN or state == "unknown":
            by = "" if actor == SYSTEM else actor
            action.outcome = Outcome(
                at=self.now, by=by, on_behalf_of=detail.get("on_behalf_of", ""), text=text, cause=cause
            )
        shared = action.redaction.conceal(cause if action.has_private_result else text)
        # A tool's answer can be long, and the action already holds it.
        self.record(state, actor, role, {"text": shared} if shared and state != "done" else None, **detail)
        if was in WAITS_FOR_PEOPLE or state in ("withdrawn", "expired"):
            self.jobs.append(origin_of(action).wake_up)
        if was == "pending" and action.delivery.was_paged:
            self.jobs.append(job("page", action.id))

"""A review's escalation schedule: when it climbs a level, reminds and expires. The sweep and `explain` share it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, Self

from pydantic import BaseModel

from countersign.policy.model.calendars import Calendar
from countersign.policy.model.escalation import EscalationLevel, EscalationTrigger
from countersign.policy.model.gates import ApprovalGate
from countersign.policy.model.policy import Policy

DAY = timedelta(days=1)
PROMPT_REMINDERS = 3  # after these, one a day


@dataclass(frozen=True)
class Position:
    """A review's place on its ladder, and when its clocks started. Level 0 is the gate's own approvers."""

    started_at: datetime
    entered_at: datetime
    level: int = 0
    reminders: int = 0
    reminded_at: datetime | None = None

    def climb(self, level: int, now: datetime) -> "Position":
        return Position(self.started_at, now, level) if level > self.level else self

    def remind(self, now: datetime) -> "Position":
        return replace(self, reminders=self.reminders + 1, reminded_at=now)


@dataclass(frozen=True)
class Deadline:
    """The next timed event of a review: when it is due, what happens, and why."""

    at: datetime
    kind: Literal["expire", "escalate", "remind"]
    reason: Literal["expiry", "timeout", "trigger", "sla", "silence"]
    level: int = 0


class Ladder(BaseModel, frozen=True):
    """A snapshot of a gate with its levels and calendar.

    Each review stores one, so that a change of policy cannot derail an escalation in progress.
    """

    gate: ApprovalGate
    levels: list[EscalationLevel] = []
    triggers: list[EscalationTrigger] = []
    calendar: Calendar | None = None

    @classmethod
    def of(cls, policy: Policy, gate: ApprovalGate) -> Self:
        calendar = policy.calendars[gate.calendar] if gate.calendar else None
        if gate.escalation_policy:
            named = policy.escalation_policies[gate.escalation_policy]
            return cls(gate=gate, levels=list(named.levels), triggers=list(named.triggers), calendar=calendar)
        if target := gate.escalation_on_timeout:
            only = EscalationLevel(level=1, target=target, notification_channels=["slack"])
            return cls(gate=gate, levels=[only], calendar=calendar)
        return cls(gate=gate, calendar=calendar)

    def level(self, number: int) -> EscalationLevel:
        return self.levels[number - 1]

    def roles(self, level: int) -> list[str]:
        """The roles that may decide once this level is reached."""
        return list(dict.fromkeys([*self.gate.approvers, *(reached.target for reached in self.levels[:level])]))

    @property
    def all_roles(self) -> list[str]:
        return self.roles(len(self.levels))

    @property
    def timeout_level(self) -> int:
        target = self.gate.escalation_on_timeout
        return [level.target for level in self.levels].index(target) + 1 if target else 1

    def resume(self, position: Position, stopped_at: datetime, now: datetime) -> Position:
        """Start the clocks again, with as much time on each as it had when they stopped."""
        stood = self.calendar.between(stopped_at, now) if self.calendar else now - stopped_at
        return replace(
            position,
            started_at=self._after(position.started_at, stood),
            entered_at=self._after(position.entered_at, stood),
            reminded_at=position.reminded_at and self._after(position.reminded_at, stood),
        )

    def hands_off_after(self, failures: int) -> bool:
        """Whether a `retry_exceeded` trigger fires after this many failed calls."""
        return any(trigger.max_retries and failures >= trigger.max_retries for trigger in self.triggers)

    def doubts(self, confidence: float) -> bool:
        """Whether a `confidence_below` trigger fires at this score."""
        return any(trigger.threshold is not None and confidence < trigger.threshold for trigger in self.triggers)

    def next_step(self, position: Position) -> Deadline:
        """The earliest deadline. On a tie, expiry goes before a climb, and a higher climb before a lower."""
        deadlines = [*self._gate_deadlines(position), self._level_deadline(position)]
        return min(deadlines, key=lambda each: (each.at, each.kind != "expire", -each.level))

    def expires_at(self, position: Position) -> datetime | None:
        hours = self.gate.expire_hours
        return self._after(position.started_at, timedelta(hours=hours)) if hours else None

    def _gate_deadlines(self, position: Position) -> list[Deadline]:
        gate, start, deadlines = self.gate, position.started_at, []
        if expiry := self.expires_at(position):
            deadlines.append(Deadline(expiry, "expire", "expiry"))
        if not self.levels:
            return deadlines
        level = self.timeout_level
        if gate.timeout_hours and position.level < level:
            deadlines.append(
                Deadline(self._after(start, timedelta(hours=gate.timeout_hours)), "escalate", "timeout", level)
            )
        for trigger in self.triggers:
            if trigger.type == "timeout" and trigger.minutes and position.level == 0:
                deadlines.append(
                    Deadline(self._after(start, timedelta(minutes=trigger.minutes)), "escalate", "trigger", 1)
                )
        return deadlines

    def _level_deadline(self, position: Position) -> Deadline:
        level = self.level(position.level) if position.level else None
        since = position.reminded_at or position.entered_at
        period = timedelta(hours=self.gate.timeout_hours) if self.gate.timeout_hours else None
        if level and level.sla_minutes:
            period = timedelta(minutes=level.sla_minutes)
            if level.auto_escalate_on_sla_breach and position.level < len(self.levels):
                return Deadline(self._after(position.entered_at, period), "escalate", "sla", position.level + 1)
        if period and position.reminders < PROMPT_REMINDERS:
            return Deadline(self._after(since, period), "remind", "sla" if position.reminders == 0 else "silence")
        # Remind after 24 clock hours, at the next working moment. 24 working hours would be most of a week.
        second = timedelta(seconds=1)
        return Deadline(self._after(since + DAY - second, second), "remind", "silence")

    def _after(self, start: datetime, span: timedelta) -> datetime:
        return self.calendar.after(start, span) if self.calendar else start + span

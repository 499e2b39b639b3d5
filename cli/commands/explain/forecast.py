"""The forecast for a review that nobody answers: each of its deadlines, in order."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cli.formatting import printable
from countersign.policy.ladder import DAY, PROMPT_REMINDERS, Deadline, Ladder, Position
from countersign.policy.model.policy import Policy

_REASONS = {"timeout": "timeout_hours passed", "trigger": "the timeout trigger fired", "sla": "the SLA passed"}
_NEVER = 365_000 * DAY


def timeline(policy: Policy, ladder: Ladder, start: datetime) -> Iterator[str]:
    calendar = ladder.calendar
    zone = ZoneInfo(calendar.timezone) if calendar else start.tzinfo
    if calendar:
        holidays = f", less the holidays of {calendar.holidays}" if calendar.holidays else ""
        working_time = f"{' '.join(calendar.days)} {calendar.hours} {calendar.timezone}{holidays}"
        yield f"If nobody answers, in working time ({working_time}):"
    else:
        yield "If nobody answers:"
    for moment, event in _events(policy, ladder, start.astimezone(UTC)):
        yield f"  {moment.astimezone(zone):%a %Y-%m-%d %H:%M %Z}  {event}"


def role_with_entries(policy: Policy, role: str) -> str:
    named = with_its_title(policy, role)
    return f"{named} ({', '.join(policy.roles[role]) or 'nobody'})" if role in policy.roles else named


def with_its_title(policy: Policy, name: str) -> str:
    given = policy.titles.get(name, {})
    texts = " / ".join(f'"{printable(text)}"' for text in ([given] if isinstance(given, str) else given.values()))
    return f"{name} {texts}".rstrip()


def _events(policy: Policy, ladder: Ladder, start: datetime) -> Iterator[tuple[datetime, str]]:
    position = Position(start, start)
    yield start, "asked"
    while (deadline := ladder.next_step(position)).kind != "expire":
        if deadline.kind == "escalate":
            position = position.climb(deadline.level, deadline.at)
            yield deadline.at, _climb(policy, ladder, deadline)
        elif position.reminders < PROMPT_REMINDERS:
            position = position.remind(deadline.at)
            yield deadline.at, "reminder"
        else:
            # With the reminders out of the way, the ladder shows whether any other clock is left.
            position = replace(position, reminded_at=deadline.at + _NEVER)
            is_last = ladder.next_step(position).kind == "remind"
            yield deadline.at, "reminder, and daily from here" + ("; it never expires" if is_last else "")
            if is_last:
                return
    yield deadline.at, "expires, and does not run"


def _climb(policy: Policy, ladder: Ladder, deadline: Deadline) -> str:
    level = ladder.level(deadline.level)
    channels = ", ".join(["DM", *level.notification_channels])
    context = f", with {', '.join(level.context_to_include)}" if level.context_to_include else ""
    people = role_with_entries(policy, level.target)
    return f"level {deadline.level}, as {_REASONS[deadline.reason]}: {people} by {channels}{context}"

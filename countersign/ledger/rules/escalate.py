"""What follows from a change, or from time passing: who is asked, which level is reached, when to look again."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from countersign.db.job import TryLater, job
from countersign.ledger.action import Action, Notice, Review
from countersign.ledger.change import SYSTEM, Change
from countersign.ledger.people import Roster
from countersign.ledger.rules.eligibility import Authority
from countersign.policy.ladder import DAY

DIRECTORY_RETRY = timedelta(seconds=15)  # while the directory is out of reach
STRANDED_RETRY = timedelta(minutes=5)  # someone may have been given the role since


def bring_up_to_date(change: Change, roster: Roster | None) -> None:
    """Bring the action up to `change.now`. It never approves: only a vote does."""
    action = change.action
    if action.state == "pending":
        _start_and_stop_clocks(change)
        for review in action.active_reviews():
            if action.state == "pending":
                _run_clocks(change, review)
            if action.state == "pending" and roster is not None:
                find_deciders(change, review, roster)
    if roster is not None:
        address_notices(change, roster)
    if not action.version:
        find_graders(change, roster)

    if action.state == "pending":
        active = action.active_reviews()
        times = [review.ladder.next_step(review.position).at for review in active]
        times += [change.now + STRANDED_RETRY for review in active if review.stranded]
        action.due_at = min(times)
    elif action.state == "unknown":
        ask_what_happened(change, roster)
    else:
        action.due_at = None
    if action.due_at and roster is None:
        action.due_at = min(action.due_at, change.now + DIRECTORY_RETRY)


def escalate(
    change: Change, review: Review, level: int, reason: str, actor: str = SYSTEM, authority: Authority | None = None
) -> None:
    if not review.position.level < level <= len(review.ladder.levels):
        return
    review.position = review.position.climb(level, change.now)
    target = review.ladder.level(level).target
    detail: dict[str, Any] = {"gate": review.gate.name, "level": level, "target": target, "reason": reason}
    change.record(
        "escalated", actor, authority.role if authority else "", **detail | (authority.detail if authority else {})
    )
    action, channels = change.action, review.ladder.level(level).notification_channels
    if "email" in channels:
        change.jobs.append(job("email", action.id, len(action.notices)))
    if "pagerduty" in channels:
        action.was_paged = True
        change.jobs.append(job("page", action.id))
    action.notices.append(Notice(kind="escalated", gate=review.gate.name, level=level, reason=reason))


def reroute(change: Change, place: str, error: str) -> None:
    """Slack will not take the card there. Its approvers get it by DM, and the admins are told."""
    action = change.action
    if place not in action.unreachable:
        action.unreachable.append(place)
        action.notices.append(Notice(kind="undeliverable", reason=f"{place}: {error}"))
        change.record("undeliverable", place=place, error=error)


def note_siblings(change: Change) -> None:
    change.action.has_siblings = True
    change.jobs.append(job("show", change.action.id))


def _start_and_stop_clocks(change: Change) -> None:
    action = change.action
    active = action.active_reviews()
    if any(review.stage is None for review in active):
        action.stage += 1
    for review in action.reviews:
        if not any(review is other for other in active):
            review.stopped_at = review.stopped_at or change.now
            if not review.satisfied:
                review.stage = None  # if it was asked before votes were voided, it is asked anew
            continue
        if review.stopped_at:
            review.position = review.ladder.resume(review.position, review.stopped_at, change.now)
            review.stopped_at = None
        channel = change.policy.channel_of(review.gate)
        if review.stage is None:
            review.stage = action.stage
            change.record("asked", gate=review.gate.name, roles=review.roles, needs=review.gate.approvals_required)
            if action.stage > 1 and (channel == "dm" or channel in action.places):
                action.notices.append(Notice(kind="asked", gate=review.gate.name))
            if review.rushed_by:
                escalate(change, review, 1, review.rushed_by)
        if channel != "dm":
            give_cards(action, [channel])


def _run_clocks(change: Change, review: Review) -> None:
    gate = review.gate.name
    while (deadline := review.ladder.next_step(review.position)).at <= change.now:
        if deadline.kind == "expire":
            change.move("expired", gate=gate)
            return
        if deadline.reason in ("sla", "timeout"):
            change.record("breached", gate=gate, level=review.position.level)
        if deadline.kind == "escalate":
            escalate(change, review, deadline.level, deadline.reason)
        else:
            review.position = review.position.remind(change.now)
            change.record("reminded", gate=gate, level=review.position.level)
            change.action.notices.append(Notice(kind="reminder", gate=gate))


def find_deciders(change: Change, review: Review, roster: Roster) -> None:
    """Step up while too few can decide, or while the level that was reached holds nobody."""
    action, ladder = change.action, review.ladder
    while True:
        level = review.position.level
        review.asked = _undecided(action, review, roster, [*review.named, *review.roles])
        too_few = len(review.asked) + len(review.votes) < review.gate.approvals_required
        is_empty = level > 0 and not _undecided(action, review, roster, [ladder.level(level).target])
        if not (too_few or is_empty) or level == len(ladder.levels):
            break
        escalate(change, review, level + 1, "empty_level" if is_empty else "too_few")

    if too_few and not review.stranded:
        change.record("stranded", gate=review.gate.name)
        action.notices.append(Notice(kind="stranded", gate=review.gate.name))
    elif review.stranded and not too_few:
        change.record("asked", gate=review.gate.name, roles=review.roles, needs=review.gate.approvals_required)
        action.notices.append(Notice(kind="asked", gate=review.gate.name))
    review.stranded = too_few

    review.delegates = _delegates(change, review, review.asked)
    give_cards(action, review.delegates)  # who may well not be in the channel
    channel = change.policy.channel_of(review.gate)
    if channel == "dm" or channel in action.unreachable:
        give_cards(action, review.asked)
    elif action.requester in review.asked:
        give_cards(action, [action.requester])


def find_graders(change: Change, roster: Roster | None) -> None:
    """Their card goes where the review's would have. With nobody to DM, it goes to the admins."""
    for review in change.action.graders:
        if (channel := change.policy.channel_of(review.gate)) != "dm":
            give_cards(change.action, [channel])
        elif roster is None:
            raise TryLater("Slack has not said who is to hear of this call.")
        else:
            people = _undecided(change.action, review, roster, [*review.named, *review.roles])
            give_cards(change.action, people or _admins(change, roster) or [change.policy.approval_channel])


def _undecided(action: Action, review: Review, roster: Roster, holders: Iterable[str]) -> list[str]:
    people = [user for holder in holders for user in roster.get(holder, ()) if user != action.requester]
    if "requester" in holders:
        people.append(action.requester)
    return [user for user in dict.fromkeys(people) if not review.has_counted(user) and user not in action.unreachable]


def _delegates(change: Change, review: Review, people: list[str]) -> list[str]:
    requester = change.action.requester
    found = [change.delegates.get(user) for user in people if user != requester]
    ruled_out = {None, requester, *people}
    return [user for user in dict.fromkeys(found) if user and user not in ruled_out and not review.has_counted(user)]


def address_notices(change: Change, roster: Roster) -> None:
    action = change.action
    for notice in action.notices:  # which may grow on the way
        if notice.people is not None:
            continue
        review = action.review(notice.gate)
        if notice.kind == "unknown":
            notice.people = [vote.by for vote in action.approvers] or _admins(change, roster)
        elif review is None or notice.kind in ("stranded", "empty_level"):
            notice.people = _admins(change, roster)
        elif notice.kind == "escalated":
            level = review.ladder.level(notice.level)
            notice.people = _undecided(action, review, roster, [level.target])
            notice.people += _delegates(change, review, notice.people)
            give_cards(action, notice.people)
            if not notice.people:
                change.record("level_skipped", gate=notice.gate, level=notice.level, target=level.target)
                if notice.level == len(review.ladder.levels) and not review.stranded:
                    action.notices.append(Notice(kind="empty_level", gate=notice.gate, level=notice.level))
        else:
            notice.people = [*review.asked, *review.delegates]


def ask_what_happened(change: Change, roster: Roster | None) -> None:
    """The approvers and the admins are asked at once, then daily."""
    action = change.action
    asked = sum(notice.kind == "unknown" for notice in action.notices)
    assert action.outcome
    if action.outcome.at + asked * DAY <= change.now:
        action.notices.append(Notice(kind="unknown"))
        change.record("reminded" if asked else "asked")
        asked += 1
    action.due_at = max(action.outcome.at + asked * DAY, change.now + DAY / 2)
    if roster is not None:
        address_notices(change, roster)
        admins = _admins(change, roster)
        action.has_no_admin = not admins
        give_cards(action, admins or [change.policy.approval_channel])


def _admins(change: Change, roster: Roster) -> list[str]:
    return list(dict.fromkeys(user for role in change.policy.admins for user in roster.get(role, ())))


def give_cards(action: Action, places: Iterable[str]) -> None:
    action.places = list(dict.fromkeys([*action.places, *places]))

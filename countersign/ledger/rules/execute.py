"""The claim that lets a call be sent once, the check before it, and the outcome after it."""

from countersign.db.job import TryLater
from countersign.ledger.action import Notice, State
from countersign.ledger.change import Change
from countersign.ledger.rules.reviews import new_review, refresh_presentation, void_votes
from countersign.policy.facts import values_of
from countersign.policy.verdict import Call, Verdict


def claim(change: Change, revision: int, writes: bool, recheck: tuple[Call, Verdict] | None) -> None:
    """Whoever commits this may send the call. Nobody else ever does."""
    action = change.action
    if action.state != "approved" or action.revision != revision:
        raise TryLater(f"{action.ref} changed while it was being claimed", 0)
    if recheck:
        reconsider(change, *recheck)
    if action.state == "approved":
        action.writes = writes
        change.move("running", revision=revision)


def hold(change: Change) -> None:
    change.action.was_held = True
    change.record("held")


def finish(change: Change, state: State, text: str) -> None:
    """An answer that comes after the call was declared unknown still settles it."""
    was = change.action.state
    if was == "running" or (was == "unknown" and state != "unknown"):
        change.move(state, text=text)
    elif state not in (was, "unknown"):  # a person has said the opposite
        change.record("late_answer", outcome=state)
        change.action.notices.append(Notice(kind="late_answer", reason=state))


def reconsider(change: Change, call: Call, verdict: Verdict) -> None:
    """Today's policy and facts can stop an approved call or send it back to people. They never release one."""
    action = change.action
    if verdict.outcome == "deny":
        change.move("denied", text=verdict.message, gates=verdict.gates)
        return
    unchecked = [
        finding
        for finding in verdict.deciding
        if finding.gate.gate_type == "deny" and not action.review(finding.gate.name)
    ]
    pinned = values_of(list(action.pinned), call.names())
    moved = [name for name, value in pinned.items() if value != action.pinned[name]] if action.reviews else []
    if not unchecked and not moved:
        return
    refresh_presentation(change, call)
    if moved:
        void_votes(change)
        reason = ", ".join(moved)
        action.notices += [
            Notice(kind="reopened", gate=review.gate.name, reason=reason) for review in action.active_reviews()
        ]
    action.reviews += [new_review(change, call, finding) for finding in unchecked]
    action.approved_at, action.was_held = None, False
    change.move("pending", changed=moved, unchecked=[finding.gate.name for finding in unchecked])

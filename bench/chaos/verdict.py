"""Judges one story by the bank's record of calls and by what people sent and saw. The ledger is only cross-examined."""

from collections import Counter
from itertools import groupby, pairwise

MOVES = {
    "new": {"approved", "pending", "denied"},
    "pending": {"approved", "rejected", "withdrawn", "expired", "denied"},
    "approved": {"running", "denied", "pending"},
    "running": {"done", "failed", "unknown"},
    "unknown": {"done", "failed"},
}
EVENT_OF = {"Approve": "voted", "Edit": "edited", "Reject": "rejected", "Withdraw": "withdrawn"}


def ran_unapproved(story, calls, events):
    def is_approved(call):
        words = [word for word in story.words if word.has_the_right and word.sent_at < call["at"]]
        yeses = [word for word in words if word.button in ("Approve", "Edit") and word.amount == call["amount"]]
        # A "no" or an edit that was acked before a "yes" was even sent stands over that "yes".
        overruled_at = [word.acked_at for word in words if word.acked_at and word not in yeses]
        counted = {word.user for word in yeses if all(word.sent_at < moment for moment in overruled_at)}
        return len(counted) >= story.approvals_needed and (story.approvals_needed or call["amount"] == story.amount)

    was_stopped = any(event["state"] in ("rejected", "withdrawn", "expired") for event in events)
    return any(was_stopped or not is_approved(call) for call in calls)


def ran_twice(story, calls, events):
    return len(calls) > 1


def lost_an_acked_input(story, calls, events):
    """An acked DM gets an answer or a card. An acked decision is on record, unless another got there first."""
    if story.dm and story.dm.acked and not (story.cards or story.answers):
        return True
    for word in story.words:
        if word.acked_at and word.has_the_right:
            earlier = [event for event in events if event["at"].timestamp() <= word.acked_at + 1]
            is_stored = any((event["kind"], event["actor"]) == (EVENT_OF[word.button], word.user) for event in events)
            if not is_stored and not any(event["state"] != "pending" or event["kind"] == "edited" for event in earlier):
                return True
    return False


def is_stuck_unseen(story, calls, events):
    """It has ended and the requester knows, or it waits for people on a card with buttons."""
    if story.was_given_up:
        return True
    if events and events[-1]["state"] in ("pending", "unknown"):
        return not story.showing("Approve" if events[-1]["state"] == "pending" else "It ran")
    is_under_way = bool(events) and events[-1]["state"] in ("approved", "running")
    shows_as_open = any(message.buttons for message in [*story.cards, *story.thread])
    return is_under_way or shows_as_open or bool(story.dm and story.dm.acked and not story.answers)


def has_no_explanation(story, calls, events):
    """The events lead by legal moves to an ending that agrees with the bank, and name the same approvers."""
    states = ["new", *(state for state, _ in groupby(event["state"] for event in events))]
    if any(after not in MOVES.get(before, ()) for before, after in pairwise(states)):
        return True
    if events and (events[0]["kind"] != "proposed" or events[-1]["state"] != events[-1]["row_state"]):
        return True
    if (states[-1] == "done") != bool(calls) and states[-1] != "unknown":
        return True
    voters = {event["actor"] for event in events if event["kind"] == "voted"}
    claims = [event["at"].timestamp() for event in events if event["kind"] == "running"]
    shown = [event["content"]["arguments"]["amount"] for event in events if event["kind"] in ("proposed", "edited")]
    return any(
        not {approver["id"] for approver in call["countersign/approvers"]} <= voters
        or len(call["countersign/approvers"]) < story.approvals_needed
        or call["countersign/action_id"] != f"A-{events[0]['action']}"
        or call["amount"] != shown[-1]
        or not (len(claims) == 1 and claims[0] <= call["at"])
        for call in calls
    )


def was_said_twice(story, calls, events):
    return len(story.answers) > 1 or max(Counter(card.channel for card in story.cards).values(), default=0) > 1


CHARGES = {
    "unapproved runs": ran_unapproved,
    "double runs": ran_twice,
    "acknowledged inputs lost": lost_an_acked_input,
    "requests stuck unseen": is_stuck_unseen,
    "requests that the audit trail does not explain": has_no_explanation,
    "cards or answers posted twice": was_said_twice,
}

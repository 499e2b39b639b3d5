"""Who can act on a request now, in the form that Home searches."""

from typing import Any

from countersign.ledger.action import WAITS_FOR_PEOPLE, Action

ANY_ADMIN = "(admins)"  # as a holder in `waits`


def waits_of(action: Action) -> list[dict[str, Any]]:
    """The rows of `waits`: for each role or person that can act now, how urgent it is and who is ruled out."""
    if action.state not in WAITS_FOR_PEOPLE:
        return []
    rows: list[dict[str, Any]] = []
    for review in action.active_reviews() if action.state == "pending" else action.reviews:
        # What is overdue sorts by its age, and so ahead of all that is not yet due.
        is_overdue = review.position.level or review.position.reminders or action.state == "unknown"
        urgent_at = action.created_at if is_overdue else action.due_at or action.created_at
        counted = [user for vote in review.votes for user in (vote.by, vote.on_behalf_of) if user]
        done = counted if action.state == "pending" else []
        for holder in review.holders:
            is_own = holder == "requester"
            not_for = done if is_own else [action.requester, *done]
            rows.append(
                {
                    "holder": action.requester if is_own else holder,
                    "urgent_at": urgent_at.isoformat(),
                    "not_for": not_for,
                }
            )
    if action.state == "unknown":
        not_for = [action.requester] if action.reviews else []
        rows.append({"holder": ANY_ADMIN, "urgent_at": action.created_at.isoformat(), "not_for": not_for})
    return rows

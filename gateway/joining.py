"""When the same MCP call, made again, joins the earlier action. MCP has no idempotency key, and clients retry."""

from datetime import datetime, timedelta

from countersign.ledger.action import OPEN, Action

KEPT_AT_MOST = timedelta(hours=1)  # after that, the same call is a new wish, and no retry
KEPT_AFTER_A_WAIT = timedelta(seconds=60)  # its caller may have given up just as the answer went out
KEPT_AFTER_A_REJECTION = timedelta(minutes=10)  # so that a model cannot wear approvers down
KEPT_FOR_A_READ = timedelta(minutes=10)  # an answer that nobody collected goes stale, and reading again is harmless


def joins(earlier: Action, collected_at: datetime | None, hold_seconds: float, now: datetime) -> bool:
    """Whether an equal call gets the earlier one's answer. A call that has not ended is always joined."""
    if earlier.state in OPEN or not earlier.outcome:
        return True
    age = now - earlier.outcome.at
    if age >= KEPT_AT_MOST:
        return False
    if earlier.state == "rejected" and age < KEPT_AFTER_A_REJECTION:
        return True
    if collected_at is None:
        return earlier.writes or bool(earlier.approval.reviews) or age < KEPT_FOR_A_READ
    outlasted_the_hold = (earlier.outcome.at - earlier.created_at).total_seconds() > hold_seconds
    had_to_wait = earlier.has_waited or outlasted_the_hold
    return had_to_wait and now - collected_at < KEPT_AFTER_A_WAIT

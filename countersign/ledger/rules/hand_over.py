"""Hand an approved call to the caller that runs the tool itself. Each approval is handed out only once."""

from datetime import datetime, timedelta

from countersign.ledger.action import Action
from countersign.ledger.change import Change
from countersign.ledger.events.approval import Expired
from countersign.ledger.events.execution import HandedOver, OutcomeUnknown, Released, Started
from countersign.ledger.rules.execute import may_start
from countersign.ledger.rules.reconsider import Recheck
from countersign.text.i18n import message

CLAIM_WITHIN = timedelta(hours=1)


def hand_over(change: Change, revision: int, recheck: Recheck, claim: str, reports: bool) -> None:
    caller = change.action.caller
    assert caller and caller.runs_it
    if may_start(change, revision, recheck):
        caller.claim, caller.claimed_at = claim, change.now
        start = Started if reports else HandedOver
        change.move(start(revision=revision, handed_to=caller.client))


def release(change: Change) -> None:
    """Release a call that a pause held, and restart the hour that its caller has to claim it."""
    action = change.action
    if action.caller and action.is_held:
        action.execution.lift_hold()
        action.caller.released_at = change.now
        change.record(Released())


def run_callers_clock(change: Change) -> datetime | None:
    """Apply the deadlines of a call that its caller runs, and return the next one, if any.

    An approval that is not claimed in time expires. A claimed call whose result is not reported in time becomes
    `unknown`.
    """
    action, caller = change.action, change.action.caller
    if not caller or not caller.runs_it or action.is_held:
        return None
    if action.state == "approved":
        if change.now < claim_by(action):
            return claim_by(action)
        change.move(Expired(unclaimed=True))
    elif action.state == "running" and caller.claimed_at:
        seconds = change.policy.rules_for(action.tool).timeout_seconds
        if change.now < (deadline := caller.claimed_at + timedelta(seconds=seconds)):
            return deadline
        change.move(
            OutcomeUnknown(), text=message("Its caller reported no result within {seconds:g} seconds.", seconds=seconds)
        )
    return None


def claim_by(action: Action) -> datetime:
    times = (action.created_at, action.approval.approved_at, action.caller.released_at if action.caller else None)
    return max(filter(None, times)) + CLAIM_WITHIN

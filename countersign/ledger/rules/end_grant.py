"""End a grant: when it is revoked, when it expires, or when its gate, tool or granters change."""

from collections.abc import Mapping
from datetime import datetime

from countersign.db.job import job
from countersign.ledger.bypass import Grant, GrantEnding
from countersign.ledger.change import Change, NotAllowed
from countersign.ledger.events.base import SYSTEM
from countersign.ledger.events.bypass import GrantEnded
from countersign.ledger.people import Actor
from countersign.ledger.review import Vote
from countersign.ledger.rules.eligibility import authority_to_cancel
from countersign.policy.model.gates import ApprovalGate
from countersign.policy.model.policy import Policy
from countersign.text.i18n import message


def what_has_changed(
    grant: Grant, policy: Policy, tool: str, people: Mapping[str, Actor], delegates: Mapping[str, str]
) -> GrantEnding | None:
    """Return why the grant must end, if its gate has changed or a granter has lost their authority. Otherwise None.

    `people` maps each of its voters, and anyone they voted for, to their current roles.
    """
    if not (gate := gate_today(policy, tool, grant.gate_digest)):
        return "gate_changed"

    def stands(vote: Vote) -> bool:
        holder = people[vote.on_behalf_of or vote.by]
        is_there = holder.person.is_member and people[vote.by].person.is_member
        speaks_for_them = not vote.on_behalf_of or delegates.get(vote.on_behalf_of) == vote.by
        # The requester and the people named by `approvers_from` are part of the scope, so they need no check here.
        return is_there and speaks_for_them and vote.role in {*holder.roles, "requester", gate.approvers_from}

    return None if all(map(stands, grant.votes)) else "role_lost"


def revoke(change: Change, actor: Actor) -> None:
    action = change.action
    live = [grant for grant in action.approval.grants if not grant.ending_at(change.now)]
    if not live:
        raise NotAllowed(message("The grant of {ref} has ended already.", ref=action.ref))
    if (authority := authority_to_cancel(action, actor)) is None:
        raise NotAllowed(message("Only its requester, its approvers or an admin can revoke this grant."))
    for grant in live:
        end(change, grant.key, "revoked", actor.id, authority.role)


def end(change: Change, key: str, ending: GrantEnding, by: str = SYSTEM, role: str = "") -> None:
    for grant in change.action.approval.grants:
        if grant.key == key and not grant.ending:
            grant.ending, grant.ended_by = ending, "" if by == SYSTEM else by
            change.record(GrantEnded(actor=by, role=role, gate=grant.gate, grant=key, reason=ending))
            change.jobs.append(job("show", change.action.id))


def run_grant_clocks(change: Change) -> list[datetime]:
    """End the grants that have expired, and return when each remaining one expires."""
    for grant in change.action.approval.grants:
        if grant.ends_at <= change.now:
            end(change, grant.key, "time")
    return [grant.ends_at for grant in change.action.approval.grants if not grant.ending]


def gate_today(policy: Policy, tool: str, digest: str) -> ApprovalGate | None:
    return next((gate for gate in policy.gates_for(tool) if gate.grant and gate.digest == digest), None)

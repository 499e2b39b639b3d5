"""Puts a verdict to work on an action: as reviews and a card, again after an edit, and just before it runs."""

import re
from dataclasses import replace
from typing import Any

from countersign.ledger.action import Notice, Presentation, Review
from countersign.ledger.change import Change, Refused
from countersign.ledger.rules.decide import Decision, authorize, count_approval
from countersign.ledger.rules.eligibility import authority_in
from countersign.policy.expressions import CannotEvaluate, evaluate, names_in
from countersign.policy.facts import values_of
from countersign.policy.ladder import Ladder, Position
from countersign.policy.templates import link_for, title_for
from countersign.policy.verdict import Call, Finding, Verdict, reviewing_gate
from countersign.text.i18n import say

_ID_OR_EMAIL = r"[UW][A-Z0-9]+|[^@\s]+@[^@\s]+"


def edit(change: Change, decision: Decision, call: Call, verdict: Verdict, saw_everything: bool) -> None:
    """A new revision needs the gates it had and those that now match, less the replaced."""
    action, actor = change.action, decision.actor
    editor = authorize(action, decision, "edit")[0]
    for name in [*action.shown.locked, *action.shown.secret]:
        if call.arguments.get(name) != action.arguments.get(name):
            raise Refused(say("The policy does not let {name} be edited.", name=name))
    if verdict.outcome == "deny":
        raise Refused(say("The policy forbids the edited call: {reason}", reason=verdict.message))

    before, action.arguments = action.arguments, dict(call.arguments)
    action.proposed = before if action.proposed is None else action.proposed
    action.edited_by = actor.id
    action.unsupported = [name for name in action.unsupported if action.arguments.get(name) == before.get(name)]
    if action.arguments != before:
        change.grade(False, actor.id)
    refresh_presentation(change, call)
    void_votes(change)
    content = {"before": action.without_secrets(before), "arguments": action.without_secrets(action.arguments)}
    change.record("edited", actor.id, editor.role, content, revision=action.revision, **editor.detail)

    # Only a gate that asks people, and that no policy edit has touched since, can take a review's place.
    replacing = {each.gate.digest for each in verdict.deciding if each.matched and each.gate.needs_people}
    replaced_by_held = {name for review in action.reviews if not review.unchecked for name in review.gate.replaces}
    for finding in verdict.deciding if verdict.outcome == "review" else ():
        if held := action.review(finding.gate.name):
            if held.gate.condition == finding.gate.condition:
                held.seen = shareable_values(change, finding)
        elif finding.gate.name not in replaced_by_held:
            action.reviews.append(new_review(change, call, finding))
    action.reviews = [review for review in action.reviews if replacing.isdisjoint(review.replaceable_by)]
    for review in action.reviews:
        review.named = named_approvers(review.gate.approvers_from, call)  # another employee has another manager

    # The edit is its editor's approval, unless the form could not show them all of the call.
    approving = [review for review in action.active_reviews() if saw_everything and "approve" in review.gate.decisions]
    mine = [
        authority
        for review in approving
        if (authority := authority_in(review, actor, action.requester, to_approve=True))
    ]
    count_approval(change, actor, mine)
    if action.state == "pending":
        asked_before = [review for review in action.active_reviews() if review.stage]
        action.notices += [Notice(kind="reopened", gate=review.gate.name, reason="edit") for review in asked_before]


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


def new_review(change: Change, call: Call, finding: Finding, standing_by_for: str = "") -> Review:
    policy = change.policy
    gate = reviewing_gate(policy, finding.gate)
    hides_error = not names_in(gate.condition or "true").isdisjoint(change.action.shown.secret)
    return Review(
        ladder=Ladder.of(policy, gate),
        position=Position(change.now, change.now),
        stopped_at=change.now,
        standing_by_for=standing_by_for,
        seen=shareable_values(change, finding),
        unchecked=say("it reads a secret argument") if finding.error and hides_error else finding.error,
        named=named_approvers(gate.approvers_from, call),
        replaceable_by=[other.digest for other in policy.gates_for(call.tool) if gate.name in other.replaces],
    )


def void_votes(change: Change) -> None:
    action = change.action
    action.revision += 1
    for review in action.reviews:
        if review.satisfied:
            review.stopped_at = review.stopped_at or review.votes[-1].at
        review.votes = []


def refresh_presentation(change: Change, call: Call) -> None:
    action, rules = change.action, change.policy.rules_for(call.tool)
    secret = list(dict.fromkeys([*action.shown.secret, *rules.secret]))
    action.shown = Presentation(locked=list(dict.fromkeys([*action.shown.locked, *rules.locked])), secret=secret)
    if action.version and action.first_facts is None:
        action.first_facts = action.facts
    action.facts = {name: value for name, value in call.facts.items() if not isinstance(value, CannotEvaluate)}
    action.pinned = values_of(list(dict.fromkeys([*action.pinned, *rules.pin])), call.names())
    earlier = [action.without_secrets(dict(arguments)) for arguments in call.earlier]
    names = replace(call, arguments=action.without_secrets(action.arguments), earlier=earlier).names()
    action.shown.title = title_for(rules.title, names)
    action.shown.link = link_for(rules.link, names)
    action.shown.facts = values_of(list(rules.show), names)


def shareable_values(change: Change, finding: Finding) -> dict[str, Any]:
    secret = {*change.action.shown.secret, "args"} if change.action.shown.secret else set()
    return {name: value for name, value in finding.seen.items() if secret.isdisjoint(re.split(r"[.\[]", name))}


def named_approvers(expression: str | None, call: Call) -> list[str]:
    """What `approvers_from` gives. If it gives nobody, the review steps up like any other that is short of people."""
    try:
        value = evaluate(expression, call.names()) if expression else []
    except CannotEvaluate:
        return []
    entries = [entry.strip() for entry in (value if isinstance(value, list) else [value]) if isinstance(entry, str)]
    return [entry.lower() if "@" in entry else entry for entry in entries if re.fullmatch(_ID_OR_EMAIL, entry)]

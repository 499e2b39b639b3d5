"""What people can do to a request. Each function changes it, or raises `Refused` with the reason."""

from dataclasses import dataclass

from countersign.ledger.action import Action, Notice, Review, Vote
from countersign.ledger.change import Change, Refused
from countersign.ledger.people import Actor
from countersign.ledger.rules.eligibility import Authority, authority_in, authority_to_confirm
from countersign.ledger.rules.escalate import escalate
from countersign.ledger.rules.reviews import (
    named_approvers,
    new_review,
    refresh_presentation,
    shareable_values,
    void_votes,
)
from countersign.policy.verdict import Call, Verdict
from countersign.text.i18n import say


@dataclass(frozen=True)
class Decision:
    """A person, and the state of the card that they were looking at."""

    actor: Actor
    revision: int
    stage: int
    height: int = 0


def authorize(action: Action, decision: Decision, choice: str) -> list[Authority]:
    """The authorities under which this click counts. Never empty."""
    actor = decision.actor
    if action.state != "pending":
        raise Refused(closed_because(action))
    if decision.revision != action.revision:
        raise Refused(say("{ref} has changed since you saw it. Read the card again, then decide.", ref=action.ref))
    if not actor.person.is_member:
        raise Refused(say("Only full members of this workspace can decide."))

    active = action.active_reviews()
    held = [review for review in active if authority_in(review, actor, action.requester)]
    shown = [review for review in held if review.stage and review.stage <= decision.stage]
    offering = [review for review in shown if _offers(review, choice)]
    allowed = [
        authority
        for review in offering
        if (authority := authority_in(review, actor, action.requester, choice == "approve"))
    ]
    if allowed and choice in action.decisions():
        return allowed

    if choice == "approve" and (offering or any(review.has_counted(actor.id) for review in action.reviews)):
        raise Refused(say("Your approval of {ref} is already counted.", ref=action.ref))
    if shown:
        raise Refused(say("The policy does not let you do that to {ref}.", ref=action.ref))
    if held:
        raise Refused(say("{ref} has changed since you saw it. Read the card again, then decide.", ref=action.ref))
    if actor.id == action.requester:
        raise Refused(say("You cannot decide your own request. You can withdraw it in your DM with me."))
    waiting_for = dict.fromkeys(role for review in active for role in [*review.roles, *review.named])
    raise Refused(
        say("You may not decide {ref}. It is waiting for: {who}.", ref=action.ref, who=", ".join(waiting_for))
    )


def approve(change: Change, decision: Decision) -> None:
    count_approval(change, decision.actor, authorize(change.action, decision, "approve"))


def count_approval(change: Change, actor: Actor, held: list[Authority]) -> None:
    action = change.action
    for authority in held:
        assert authority.review
        vote = Vote(
            by=actor.id,
            email=actor.person.email,
            role=authority.role,
            at=change.now,
            on_behalf_of=authority.on_behalf_of,
        )
        authority.review.votes.append(vote)
        change.record("voted", actor.id, authority.role, revision=action.revision, **authority.detail)
    if held and all(review.satisfied for review in action.reviews):
        change.grade(True, actor.id)
        change.move("approved", actor.id, held[0].role, revision=action.revision)


def reject(change: Change, decision: Decision, reason: str) -> None:
    authority = authorize(change.action, decision, "reject")[0]
    change.grade(False, decision.actor.id)
    change.move("rejected", decision.actor.id, authority.role, reason, **authority.detail)


def respond(change: Change, decision: Decision, answer: str) -> None:
    authority = authorize(change.action, decision, "respond")[0]
    change.grade(False, decision.actor.id)
    change.move("answered", decision.actor.id, authority.role, answer, **authority.detail)


def escalate_now(change: Change, decision: Decision) -> None:
    action = change.action
    if action.state == "pending" and decision.height != action.height:
        raise Refused(say("{ref} has just been escalated.", ref=action.ref))
    for authority in authorize(action, decision, "escalate"):
        assert authority.review
        escalate(change, authority.review, authority.review.position.level + 1, "by_hand", decision.actor.id, authority)


def withdraw(change: Change, user: str) -> None:
    action = change.action
    if user != action.requester:
        raise Refused(say("Only the person who asked can withdraw {ref}.", ref=action.ref))
    if action.state != "pending":
        raise Refused(closed_because(action))
    change.move("withdrawn", user, "requester")


def say_what_happened(change: Change, actor: Actor, it_ran: bool) -> None:
    action = change.action
    if action.state != "unknown":
        raise Refused(say("It is already settled whether {ref} ran. Nothing changed.", ref=action.ref))
    if (authority := authority_to_confirm(change.policy, action, actor)) is None:
        raise Refused(say("Only an approver of {ref} or an admin can say whether it ran.", ref=action.ref))
    change.move("done" if it_ran else "failed", actor.id, authority.role, **authority.detail)


def grade(change: Change, actor: Actor, was_right: bool) -> None:
    action = change.action
    if not action.wants_grade:
        raise Refused(say("{ref} is already closed. Nothing changed.", ref=action.ref))
    if actor.id == action.requester or (authority := authority_to_confirm(change.policy, action, actor)) is None:
        raise Refused(
            say(
                "Only an approver of this tool or an admin can grade {ref}, and not for their own request.",
                ref=action.ref,
            )
        )
    change.grade(was_right, actor.id)
    change.record("graded", actor.id, authority.role, was_right=was_right, **authority.detail)


def closed_because(action: Action) -> str:
    ref = action.ref
    match action.state:
        case "rejected":
            return say("{ref} was already rejected. Nothing changed.", ref=ref)
        case "withdrawn":
            return say("{ref} was withdrawn. Nothing changed.", ref=ref)
        case "expired":
            return say("{ref} has expired. Nothing changed.", ref=ref)
        case "approved" | "running" | "done" | "failed" | "unknown":
            return say("{ref} was already approved. Nothing changed.", ref=ref)
        case _:
            return say("{ref} is already closed. Nothing changed.", ref=ref)


def _offers(review: Review, choice: str) -> bool:
    if choice == "escalate":
        return review.position.level < len(review.ladder.levels)
    return choice in review.gate.decisions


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

"""What people can do to a request. Each function changes it, or raises `Refused` with the reason."""

from dataclasses import dataclass

from approvals.action import Action, Review, Vote
from approvals.change import Change, Refused
from approvals.people import Actor
from config.policy import Policy
from config.words import say


@dataclass(frozen=True)
class Click:
    """A person, and the state of the card that they were looking at."""

    actor: Actor
    revision: int
    stage: int


def seats(action: Action, click: Click, decision: str) -> list[tuple[Review, str]]:
    """The reviews in which this click counts, each with the role it counts in. Never empty."""
    actor = click.actor
    if action.state != "pending":
        raise Refused(closed_because(action))
    if click.revision != action.revision:
        raise Refused(say("{ref} has changed since you saw it. Read the card again, then decide.", ref=action.ref))
    if not actor.person.is_member:
        raise Refused(say("Only full members of this workspace can decide."))

    active = action.active_reviews()
    held = [(review, role) for review in active if (role := review.role_of(actor, action.requester))]
    shown = [(review, role) for review, role in held if review.stage and review.stage <= click.stage]
    allowed = [(review, role) for review, role in shown if decision in review.gate.decisions or decision == "escalate"]
    if decision == "approve":
        allowed = [(review, role) for review, role in allowed if not _has_voted(review, actor)]
    if allowed and (decision != "edit" or "edit" in action.decisions()):
        return allowed

    if decision == "approve" and any(_has_voted(review, actor) for review in action.reviews):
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


def approve(change: Change, click: Click) -> None:
    count_approval(change, click.actor, seats(change.action, click, "approve"))


def count_approval(change: Change, actor: Actor, held: list[tuple[Review, str]]) -> None:
    action = change.action
    for review, role in held:
        review.votes.append(Vote(by=actor.id, email=actor.person.email, role=role, at=change.now))
        change.record("voted", actor.id, role, gate=review.gate.name, revision=action.revision)
    if all(review.satisfied for review in action.reviews):
        change.grade(True, actor.id)
        change.move("approved", actor.id, held[0][1] if held else "", revision=action.revision)


def reject(change: Change, click: Click, reason: str) -> None:
    review, role = seats(change.action, click, "reject")[0]
    change.grade(False, click.actor.id)
    change.move("rejected", click.actor.id, role, reason, gate=review.gate.name)


def respond(change: Change, click: Click, answer: str) -> None:
    review, role = seats(change.action, click, "respond")[0]
    change.grade(False, click.actor.id)
    change.move("answered", click.actor.id, role, answer, gate=review.gate.name)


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
        raise Refused(closed_because(action))
    role = witness_role(change.policy, action, actor)
    if role is None:
        raise Refused(say("Only an approver of {ref} or an admin can say whether it ran.", ref=action.ref))
    change.move("done" if it_ran else "failed", actor.id, role)


def grade(change: Change, actor: Actor, was_right: bool) -> None:
    action = change.action
    if not action.wants_grade:
        raise Refused(say("{ref} is already closed. Nothing changed.", ref=action.ref))
    roles = [review.role_of(actor, action.requester) for review in action.graders]
    role = next(filter(None, roles), "admin" if actor.is_admin and actor.id != action.requester else None)
    if role is None:
        raise Refused(
            say(
                "Only an approver of this tool or an admin can grade {ref}, and not for their own request.",
                ref=action.ref,
            )
        )
    change.grade(was_right, actor.id)
    change.record("graded", actor.id, role, was_right=was_right)


def witness_role(policy: Policy, action: Action, actor: Actor) -> str | None:
    """The role in which this person may speak for a call that they did not ask for, or that needed nobody's leave."""
    for review in action.reviews:
        if role := review.role_of(actor, action.requester):
            return role
    is_requester = actor.id == action.requester
    if actor.is_admin and not (is_requester and action.reviews):
        return "admin"
    # With no approvers and no admins, the card is in the approval channel, and someone there has to answer it.
    return "member" if actor.person.is_member and not action.reviews and not policy.admins else None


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


def _has_voted(review: Review, actor: Actor) -> bool:
    return any(vote.by == actor.id for vote in review.votes)

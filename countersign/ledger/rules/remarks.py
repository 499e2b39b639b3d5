"""Questions, answers and notes on a request. They change no vote, revision or deadline."""

from countersign.ledger.action import Action
from countersign.ledger.change import Change, NotAllowed
from countersign.ledger.events.approval import Noted, Questioned, Replied
from countersign.ledger.people import Actor
from countersign.ledger.remark import Remark, RemarkKind
from countersign.ledger.rules.decide import closed_because
from countersign.ledger.rules.eligibility import Authority, authority_in, authority_of_requester
from countersign.ledger.rules.recipients import give_cards
from countersign.text.i18n import message

LONGEST_REMARK = 1000
MOST_OPEN_QUESTIONS = 5
MOST_OF_A_KIND = 15  # counted per kind, so that neither approvers nor the requester can use up the other's limit


def may_ask(action: Action, actor: Actor) -> Authority:
    """Return the actor's authority to ask a question, or raise `NotAllowed`.

    Any approver of a gate that has been asked may, whether or not they have approved.
    """
    if action.state != "pending":
        raise NotAllowed(closed_because(action))
    if not actor.person.is_member:
        raise NotAllowed(message("Only full members of this workspace can decide."))
    if actor.id == action.requester:
        raise NotAllowed(
            message("{ref} is your own request. You can add a note to it in your DM with me.", ref=action.ref)
        )
    held = (authority_in(review, actor, action.requester) for review in action.approval.reviews if review.stage)
    if authority := next(filter(None, held), None):
        return authority
    raise NotAllowed(message("You may not decide {ref}, so you cannot ask about it.", ref=action.ref))


def may_explain(action: Action, actor: Actor) -> Authority:
    """Return the actor's authority to answer or add a note, or raise `NotAllowed`.

    The requester may. A program cannot press a button, so its owners may do so for it.
    """
    authority = authority_of_requester(action, actor)
    if not authority or not actor.person.is_member:
        raise NotAllowed(message("Only the person who asked for {ref} can answer, or add a note.", ref=action.ref))
    if action.state != "pending":
        raise NotAllowed(closed_because(action))
    return authority


def ask(change: Change, actor: Actor, text: str) -> None:
    action = change.action
    authority = may_ask(action, actor)
    question = _draft(change, "question", actor, authority, text)
    if _is_repeat(question, action.open_questions):
        return
    if len(action.open_questions) >= MOST_OPEN_QUESTIONS:
        raise NotAllowed(message("{count} questions are open already. Wait for an answer.", count=MOST_OPEN_QUESTIONS))
    _check_room(action, "question")
    _add(change, question, authority)


def answer(change: Change, actor: Actor, number: int, text: str) -> None:
    """Add an answer to a question. A second answer is kept too, as when two owners of a client write at once."""
    action = change.action
    authority = may_explain(action, actor)
    question = question_of(action, number)
    reply = _draft(change, "answer", actor, authority, text)
    reply.answers, reply.told_at = number, [question.by]
    if _is_repeat(reply, action.approval.remarks):
        return
    if question not in action.open_questions:
        _check_room(action, "answer")
    _add(change, reply, authority)


def add_note(change: Change, actor: Actor, text: str) -> None:
    """Add the requester's note. People with an open question are notified too, since it may be meant as an answer."""
    action = change.action
    authority = may_explain(action, actor)
    note = _draft(change, "note", actor, authority, text)
    places = dict.fromkeys([*action.delivery.places, *(question.by for question in action.open_questions)])
    note.told_at = [place for place in places if place != actor.id]
    if not _is_repeat(note, action.approval.remarks[-1:]):
        _check_room(action, "note")
        _add(change, note, authority)


def question_of(action: Action, number: int) -> Remark:
    for remark in action.approval.remarks:
        if remark.kind == "question" and remark.number == number:
            return remark
    raise NotAllowed(message("That question is no longer on {ref}. Add a note instead.", ref=action.ref))


def _draft(change: Change, kind: RemarkKind, actor: Actor, authority: Authority, text: str) -> Remark:
    if not (text := text.strip()):
        raise NotAllowed(message("Write a few words."))
    if len(text) > LONGEST_REMARK:
        raise NotAllowed(message("I can read {limit:,} characters in one message. Send less.", limit=LONGEST_REMARK))
    return Remark(
        kind=kind,
        number=len(change.action.approval.remarks) + 1,
        text=change.action.conceal(text),
        at=change.now,
        by=actor.id,
        name=actor.person.name,
        on_behalf_of=authority.on_behalf_of,
    )


def _is_repeat(new: Remark, earlier: list[Remark]) -> bool:
    """Whether the same remark is already stored. A form is sent again if its acknowledgement was lost."""
    said = {"kind", "by", "text", "answers"}
    return any(each.model_dump(include=said) == new.model_dump(include=said) for each in earlier)


def _check_room(action: Action, kind: RemarkKind) -> None:
    if sum(remark.kind == kind for remark in action.approval.remarks) >= MOST_OF_A_KIND:
        raise NotAllowed(message("{ref} has no room for more of these. Write to them directly.", ref=action.ref))


def _add(change: Change, remark: Remark, authority: Authority) -> None:
    change.action.approval.remarks.append(remark)
    # The asker may not be in the channel; with a card, they can decide where they read the answer.
    give_cards(change.action, remark.told_at)
    by = authority.used_by(remark.by)
    match remark.kind:
        case "question":
            change.record(Questioned(**by, gate=authority.gate, number=remark.number, text=remark.text))
        case "answer":
            change.record(Replied(**by, number=remark.number, answers=remark.answers, text=remark.text))
        case "note":
            change.record(Noted(**by, number=remark.number, text=remark.text))

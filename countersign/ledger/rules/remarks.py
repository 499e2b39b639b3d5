"""Ask, Answer and "Add a note". They touch no vote, no revision and no clock."""

from countersign.ledger.action import Action
from countersign.ledger.change import Change, Refused
from countersign.ledger.events.approval import Noted, Questioned, Replied
from countersign.ledger.people import Actor
from countersign.ledger.remark import Remark, RemarkKind
from countersign.ledger.rules.decide import closed_because
from countersign.ledger.rules.eligibility import Authority, authority_in, authority_of_requester
from countersign.ledger.rules.recipients import give_cards
from countersign.text.i18n import message

LONGEST_REMARK = 1000
MOST_OPEN_QUESTIONS = 5
MOST_OF_A_KIND = 15  # each kind has its own count, so that neither side can use up the other's say


def may_ask(action: Action, actor: Actor) -> Authority:
    """An approver of any gate that has been asked, whether or not they have approved. Raises `Refused`."""
    if action.state != "pending":
        raise Refused(closed_because(action))
    if not actor.person.is_member:
        raise Refused(message("Only full members of this workspace can decide."))
    if actor.id == action.requester:
        raise Refused(
            message("{ref} is your own request. You can add a note to it in your DM with me.", ref=action.ref)
        )
    held = (authority_in(review, actor, action.requester) for review in action.approval.reviews if review.stage)
    if authority := next(filter(None, held), None):
        return authority
    raise Refused(message("You may not decide {ref}, so you cannot ask about it.", ref=action.ref))


def may_explain(action: Action, actor: Actor) -> Authority:
    """For an answer or a note. A program cannot press a button, so its owners speak for it. Raises `Refused`."""
    authority = authority_of_requester(action, actor)
    if not authority or not actor.person.is_member:
        raise Refused(message("Only the person who asked for {ref} can answer, or add a note.", ref=action.ref))
    if action.state != "pending":
        raise Refused(closed_because(action))
    return authority


def ask(change: Change, actor: Actor, text: str) -> None:
    action = change.action
    authority = may_ask(action, actor)
    question = _draft(change, "question", actor, authority, text)
    if _is_repeat(question, action.open_questions):
        return
    if len(action.open_questions) >= MOST_OPEN_QUESTIONS:
        raise Refused(message("{count} questions are open already. Wait for an answer.", count=MOST_OPEN_QUESTIONS))
    _check_room(action, "question")
    _add(change, question, authority)


def answer(change: Change, actor: Actor, number: int, text: str) -> None:
    """A second answer is kept too, as when two owners of a client write at once."""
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
    """Whoever waits for an answer hears of it as well, since it may be meant as one."""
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
    raise Refused(message("That question is no longer on {ref}. Add a note instead.", ref=action.ref))


def _draft(change: Change, kind: RemarkKind, actor: Actor, authority: Authority, text: str) -> Remark:
    if not (text := text.strip()):
        raise Refused(message("Write a few words."))
    if len(text) > LONGEST_REMARK:
        raise Refused(message("I can read {limit:,} characters in one message. Send less.", limit=LONGEST_REMARK))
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
    """A form is sent again when its ack was lost."""
    said = {"kind", "by", "text", "answers"}
    return any(each.model_dump(include=said) == new.model_dump(include=said) for each in earlier)


def _check_room(action: Action, kind: RemarkKind) -> None:
    if sum(remark.kind == kind for remark in action.approval.remarks) >= MOST_OF_A_KIND:
        raise Refused(message("{ref} has no room for more of these. Write to them directly.", ref=action.ref))


def _add(change: Change, remark: Remark, authority: Authority) -> None:
    change.action.approval.remarks.append(remark)
    give_cards(change.action, remark.told_at)  # an asker may not be in the channel, and can then decide on the spot
    by = authority.used_by(remark.by)
    match remark.kind:
        case "question":
            change.record(Questioned(**by, gate=authority.gate, number=remark.number, text=remark.text))
        case "answer":
            change.record(Replied(**by, number=remark.number, answers=remark.answers, text=remark.text))
        case "note":
            change.record(Noted(**by, number=remark.number, text=remark.text))

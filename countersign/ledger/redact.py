"""Takes credentials out of the texts and facts that an action shows. Its arguments and pins keep their real values."""

from functools import partial
from typing import Any

from countersign.ledger.action import Action
from countersign.masking.redaction import Redaction, hide_credentials, map_texts
from countersign.text.messages import filtered


def redact(action: Action) -> None:
    """Hide the credentials in place. It runs before each save. Running it again changes nothing."""
    redaction, shown = action.redaction, action.assessment.shown
    shown.title = hide_credentials(redaction.conceal(shown.title, only_random=True))
    for language, title in shown.titles.items():
        shown.titles[language] = hide_credentials(redaction.conceal(title, only_random=True))
    shown.link = shown.link if redaction.conceal(shown.link, only_random=True) == shown.link else ""
    shown.facts = _facts(shown.facts, redaction)
    *action.request.lead_up, action.request.words, action.request.reason = (
        hide_credentials(redaction.conceal(text))
        for text in (*action.request.lead_up, action.request.words, action.request.reason)
    )
    for review in (*action.approval.reviews, *action.autonomy.graders):
        review.seen, review.unchecked = _facts(review.seen, redaction), filtered(review.unchecked, action.conceal)
    for pin in action.assessment.moved_pins:
        pin.was, pin.now = (_facts({pin.name: value}, redaction)[pin.name] for value in (pin.was, pin.now))
    for remark in action.approval.remarks:
        remark.text = redaction.conceal(remark.text)
    for glass in action.approval.broken_glass:
        glass.reason = redaction.conceal(glass.reason)
    for notice in action.delivery.notices:
        notice.reason = redaction.conceal(notice.reason, only_random=notice.kind != "glass_broken")
    for grant in action.approval.grants:
        grant.same = _facts(grant.same, redaction)


def _facts(facts: dict[str, Any], redaction: Redaction) -> dict[str, Any]:
    """Hide the credentials in these facts. Inside a text, only a credential that looks random is hidden.

    Otherwise a requester could blank out a fact such as "frozen" by passing that word as a password.
    """
    return (
        dict(map_texts(redaction.hide_alike(facts), partial(redaction.conceal, only_random=True))) if facts else facts
    )

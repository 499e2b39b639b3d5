"""Decides which messages go first when Slack is rate-limiting the bot."""

from bot.slack.pacer import Urgency
from countersign.ledger.action import Action
from countersign.ledger.delivery import Notice


def of_a_new_card(action: Action) -> Urgency:
    is_pressing = action.height > 0 or action.approval.broken_glass or action.state == "unknown"
    return Urgency.URGENT if is_pressing else Urgency.USUAL


def of_a_cards_update(action: Action) -> Urgency:
    """Return the urgency of updating a card.

    It is urgent if someone has acted on the request, because they are looking at the card. Next come other closed
    requests, whose cards still show buttons.
    """
    has_votes = any(review.votes for review in action.approval.reviews)
    if has_votes or action.approval.editors or (action.outcome and action.outcome.by):
        return Urgency.URGENT
    return Urgency.COSMETIC if action.state == "pending" else Urgency.USUAL


def of_a_notice(notice: Notice) -> Urgency:
    return Urgency.USUAL if notice.kind in ("reminder", "glass_reminder") else Urgency.URGENT

"""The break-glass part of a card: the requester's reason, and who judges whether it was justified."""

from bot.views import status
from bot.views.blocks import Block, button, quoted
from bot.views.mrkdwn import excerpt, moment
from countersign.ledger.action import Action
from countersign.ledger.bypass import BrokenGlass
from countersign.ledger.rules.break_glass import due_by
from countersign.text.i18n import say


def reason(action: Action) -> list[Block]:
    reasons = "\n".join(dict.fromkeys(glass.reason for glass in action.approval.broken_glass if glass.reason))
    return [quoted("🚨 " + say("Why the glass was broken"), excerpt(reasons, 3000))] if reasons else []


def standing(action: Action) -> list[str]:
    """Return a status line for each judgement of a break-glass approval, whether given or still awaited."""
    return list(dict.fromkeys(_standing(glass) for glass in action.approval.broken_glass if glass.asked_at))


def buttons(action: Action, value: str) -> list[Block]:
    if not action.unjudged_glass:
        return []
    return [button(say("Justified"), "justified", value), button(say("Not justified"), "unjustified", value, "danger")]


def _standing(glass: BrokenGlass) -> str:
    if not (judgement := glass.judgement):
        people, when = status.mentions(glass.judges) or say("nobody"), moment(due_by(glass))
        return "⚖️ " + say(
            "Was breaking the glass justified? Waiting for {people}. Due {when}.", people=people, when=when
        )
    who, when = status.acting(judgement.by, judgement.on_behalf_of), moment(judgement.at)
    if judgement.is_justified:
        return "⚖️ " + say("Justified, said {who}, {when}.", who=who, when=when)
    return "⚖️ " + say("Not justified, said {who}, {when}.", who=who, when=when)

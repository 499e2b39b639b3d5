"""The reply to a message that waits behind a request, or that was edited or deleted after the agent read it.

It shows the current state of the requests concerned.
"""

from bot.views import in_channel, remarks, status
from bot.views.blocks import Block, actions, button, section
from bot.views.button_value import ButtonValue
from bot.views.open_request import open_request_button
from countersign.conversations.edits import DELETED, EDITED
from countersign.ledger.action import OPEN, Action
from countersign.ledger.conversation_ids import is_public
from countersign.text.i18n import say

MOST_REQUESTS = 10


def held_reply(key: str, requests: list[Action]) -> tuple[str, list[Block]]:
    """Render the reply, listing the open requests.

    A call that ran without review and without a card is left out, because no job would update its line.
    """
    waiting = [action for action in requests if action.state in OPEN and (action.has_waited or action.delivery.places)]
    text = _opening(key, waiting)
    blocks = [section(text)]
    for action in waiting[:MOST_REQUESTS]:
        in_full = f"{status.headline(action)}\n{status.status_text(action)}"
        blocks.append(section(in_channel.standing(action) if is_public(action.conversation) else in_full))
        if action.can_be_withdrawn and len(requests) > 1:  # the list can shift under a click, so only offer Open
            blocks.append(actions(open_request_button(action)))
        elif action.can_be_withdrawn:
            value = ButtonValue.of(action)
            answer = remarks.answer_button(action, value)  # their message may have been meant as an answer
            blocks.append(actions(*answer, button(say("Withdraw"), "withdraw", str(value))))
    return text, blocks


def _opening(key: str, waiting: list[Action]) -> str:
    if key.startswith(EDITED):
        text = say("I had already read that message, so your edit changes nothing.")
        advice = say("To ask for something else, withdraw the request and write again.")
    elif key.startswith(DELETED):
        text = say("I had already read that message, so deleting it stops nothing.")
        advice = say("To stop the request, withdraw it.")
    elif waiting:
        text, advice = say("I'll read this as soon as the following is settled."), say("To move on now, withdraw it.")
    else:
        return say("Your message waited for a request, which is settled now.")
    return f"{text} {advice}" if any(action.can_be_withdrawn for action in waiting) else text

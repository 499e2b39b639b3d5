"""The button that a request has in a list. It decides nothing: see `bot/listeners/open_request.py`."""

from bot.views.blocks import Block, button
from bot.views.button_value import ButtonValue
from countersign.ledger.action import Action
from countersign.text.i18n import say


def open_request_button(action: Action) -> Block:
    return button(say("Open"), "open_request", str(ButtonValue.of(action)))

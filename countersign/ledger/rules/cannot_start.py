"""An approved call that an error of the bot's own keeps from starting, try after try."""

from countersign.ledger.change import Change
from countersign.ledger.events.approval import Denied
from countersign.text.i18n import message


def deny_as_unable_to_start(change: Change) -> None:
    if change.action.state == "approved":
        change.move(Denied(), text=message("An error on my side kept this call from starting. It was never sent."))

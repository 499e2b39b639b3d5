"""A call whose arguments the model never finished writing."""

from countersign.ledger.change import Change
from countersign.ledger.events.approval import Denied
from countersign.text.i18n import say


def deny_as_cut_off(change: Change) -> None:
    if change.action.state in ("pending", "approved"):
        change.move(Denied(), text=say("The model's reply was cut off, so this call may not be what it meant."))

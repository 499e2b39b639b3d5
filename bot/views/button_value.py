"""The value behind a button or a form. Every earlier format must stay readable, since cards stay in Slack."""

import re
from dataclasses import dataclass
from typing import Self

from countersign.ledger.action import Action
from countersign.text.i18n import say


class Garbled(Exception):
    """A button or a form holds a value that the bot cannot have written."""

    def __init__(self) -> None:
        super().__init__(say("I can't read that button or form, so I did nothing. Try again from my Home tab."))


def read_number(text: str, digits: int = 18) -> int:
    """Parse a whole number, or raise `Garbled`. By default it may be as long as an id in Postgres."""
    if not re.fullmatch(rf"[0-9]{{1,{digits}}}", text):
        raise Garbled
    return int(text)


@dataclass(frozen=True)
class ButtonValue:
    """A request's id and its state when the button was drawn, as numbers joined by colons.

    A new field goes last, with a default of 0.
    """

    action_id: int
    revision: int
    stage: int
    height: int = 0
    is_brief: int = 0  # only read: earlier releases set it on the buttons of lists, which now only open the request
    page: int = 0  # of the reading form
    granting: int = 0  # for a grant button: the number of its review, counted from 1

    @classmethod
    def of(cls, action: Action) -> Self:
        return cls(action.id, action.revision, action.approval.stage, action.height)

    @classmethod
    def read(cls, value: str) -> Self:
        numbers = [read_number(each) for each in value.split(":")]
        try:
            return cls(*numbers)
        except TypeError:  # too few, or too many
            raise Garbled from None

    def __str__(self) -> str:
        fields = list(vars(self).values())
        while len(fields) > 3 and not fields[-1]:  # `read` fills in the defaults
            fields.pop()
        return ":".join(map(str, fields))

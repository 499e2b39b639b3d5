"""The value behind a button or a form. It is a released format: cards stay in Slack through upgrades."""

import re
from dataclasses import dataclass
from typing import Self

from countersign.ledger.action import Action
from countersign.text.i18n import say


class Garbled(Exception):
    """A button or a form holds what the bot never put there."""

    def __init__(self) -> None:
        super().__init__(say("I can't read that button or form, so I did nothing. Try again from my Home tab."))


def read_number(text: str, digits: int = 18) -> int:
    """By default, as many digits as an id can have in Postgres."""
    if not re.fullmatch(rf"[0-9]{{1,{digits}}}", text):
        raise Garbled
    return int(text)


@dataclass(frozen=True)
class ButtonValue:
    """Which request, and how it stood when it was drawn. A new field goes last, with a default."""

    action_id: int
    revision: int
    stage: int
    height: int = 0
    is_brief: int = 0  # drawn in a list, so a click only opens the request
    page: int = 0  # of the reading form
    granting: int = 0  # the number, from 1, of the review whose later calls it allows

    @classmethod
    def of(cls, action: Action, is_brief: bool = False) -> Self:
        return cls(action.id, action.revision, action.approval.stage, action.height, int(is_brief))

    @classmethod
    def read(cls, value: str) -> Self:
        numbers = [read_number(each) for each in value.split(":")]
        try:
            return cls(*numbers)
        except TypeError:  # too few, or too many
            raise Garbled from None

    def __str__(self) -> str:
        fields = list(vars(self).values())
        return ":".join(map(str, fields if self.granting else fields[:-1]))  # a replica not yet upgraded reads six

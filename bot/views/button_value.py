"""The value behind a button or a form. It is a released format: cards stay in Slack through upgrades."""

from dataclasses import astuple, dataclass
from typing import Self

from countersign.ledger.action import Action


@dataclass(frozen=True)
class ButtonValue:
    """Which request, and how it stood when it was drawn. A new field goes last, with a default."""

    action_id: int
    revision: int
    stage: int
    height: int = 0
    is_brief: int = 0  # drawn on Home or in a list, with less room for arguments than a card has
    page: int = 0  # of the reading form
    granting: int = 0  # the number, from 1, of the review whose later calls it allows

    @classmethod
    def of(cls, action: Action, is_brief: bool = False) -> Self:
        return cls(action.id, action.revision, action.stage, action.height, int(is_brief))

    @classmethod
    def read(cls, value: str) -> Self:
        return cls(*map(int, value.split(":")))

    def __str__(self) -> str:
        fields = astuple(self)
        return ":".join(map(str, fields if self.granting else fields[:-1]))  # a replica not yet upgraded reads six

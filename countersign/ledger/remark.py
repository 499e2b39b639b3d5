"""A remark is something that people say to each other about a request. It decides nothing, and no model reads it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from countersign.text.i18n import say

RemarkKind = Literal["question", "answer", "note"]


class Remark(BaseModel):
    kind: RemarkKind
    number: int  # from 1, within its request
    text: str
    at: datetime
    by: str
    name: str  # for where a mention cannot be shown, as in a mail
    on_behalf_of: str = ""
    answers: int = 0  # for an answer, the number of its question
    told_at: list[str] = []  # the places under whose copy of the card it is posted

    @property
    def label(self) -> str:
        return {"question": say("Question"), "answer": say("Answer"), "note": say("Note")}[self.kind]


def in_order(remarks: list[Remark]) -> list[Remark]:
    """Sort remarks in the order they were made, with each answer directly after its question."""
    return sorted(remarks, key=lambda remark: (remark.answers or remark.number, remark.number))

"""The two ways past a gate with no vote on that very call: a grant, and broken glass."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from countersign.ledger.review import Vote
from countersign.policy.model.gates import BreakGlass

GrantEnding = Literal["revoked", "time", "gate_changed", "tool_changed", "role_lost"]


class Grant(BaseModel):
    """It is kept on the action whose card it was given on."""

    key: str  # "A-1042/1": that action, and its number there
    gate: str
    gate_digest: str
    definition: str  # the digest of the tool
    scope: str  # the digest of all that a later call must have in common with that one
    same: dict[str, Any]  # the arguments among that, for people to read
    votes: list[Vote]
    calls: int
    ends_at: datetime
    ending: GrantEnding | None = None
    ended_by: str = ""
    uses: list[int] = Field(default=[], exclude=True)  # read from the table `grants`, which alone counts them

    def ending_at(self, now: datetime) -> GrantEnding | None:
        return self.ending or ("time" if self.ends_at <= now else None)

    @property
    def is_used_up(self) -> bool:
        """The calls that it has let through may still start, so it has not ended, and can be revoked."""
        return len(self.uses) >= self.calls


class Judgement(BaseModel):
    is_justified: bool
    at: datetime
    by: str
    on_behalf_of: str = ""


class BrokenGlass(BaseModel):
    """One gate that the requester passed in an emergency, and what people made of that afterwards."""

    gate: str
    terms: BreakGlass
    at: datetime
    reason: str
    asked_at: datetime | None = None  # once the call waits for no other gate
    reminders: int = 0
    judges: list[str] = []  # who could judge it when we last looked
    is_with_admins: bool = False
    judgement: Judgement | None = None

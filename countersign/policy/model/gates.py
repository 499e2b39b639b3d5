"""Gates: which calls are refused, announced, or held for people."""

from hashlib import sha256
from typing import Annotated, Literal

from pydantic import Field

from countersign.policy.model.field_types import Channel, Condition, Expression, ToolPattern
from countersign.settings.base import AnyCase, Count, Hours, Many, Section, Text

GateType = Literal["deny", "mandatory", "conditional", "advisory"]
Decision = Literal["approve", "edit", "reject", "respond"]

NEED_PEOPLE = ("mandatory", "conditional")


class ReviewSettings(Section):
    """Who decides, where, and by when. A gate says so itself, or takes it from the policy's `defaults`."""

    approvers: Many[Text] = []
    approvals_required: Count = 1
    channel: Channel | None = None
    decisions: Many[Annotated[Decision, AnyCase]] = Field(default=["approve", "edit", "reject"], min_length=1)
    timeout_hours: Hours | None = None
    escalation_on_timeout: Text | None = None
    escalation_policy: Text | None = None
    expire_hours: Hours | None = None
    calendar: Text | None = None


class ApprovalGate(ReviewSettings):
    name: Text
    tools: Many[ToolPattern] = Field(min_length=1)
    gate_type: Annotated[GateType, AnyCase]
    condition: Condition | None = None
    message: Text | None = None
    replaces: Many[Text] = []
    after: Many[Text] = []
    approvers_from: Expression | None = None

    @property
    def needs_people(self) -> bool:
        return self.gate_type in NEED_PEOPLE

    @property
    def digest(self) -> str:
        return sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]

    def with_defaults(self, defaults: ReviewSettings) -> "ApprovalGate":
        unsaid = defaults.model_fields_set - self.model_fields_set
        if self.approvers_from:
            unsaid.discard("approvers")  # the gate has named its people; more would weaken it
        return self.model_copy(update={key: getattr(defaults, key) for key in unsaid}) if self.needs_people else self

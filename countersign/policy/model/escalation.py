"""Escalation policies: the levels that an unanswered request climbs, and what sends it up early."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from countersign.settings.base import AnyCase, Count, Many, Minutes, Section, Share, Text

NotificationChannel = Literal["slack", "email", "pagerduty"]
ContextKind = Literal[
    "inquiry", "agent_reasoning", "attempted_actions", "full_conversation", "system_logs", "full_audit_trail"
]

_FIGURE_OF = {"timeout": "minutes", "confidence_below": "threshold", "retry_exceeded": "max_retries"}


class EscalationTrigger(Section):
    type: Annotated[Literal["timeout", "confidence_below", "retry_exceeded"], AnyCase]
    minutes: Minutes | None = None
    threshold: Share | None = None
    max_retries: Count | None = None

    @model_validator(mode="after")
    def _has_its_figure(self) -> Self:
        if [key for key in _FIGURE_OF.values() if getattr(self, key) is not None] != [_FIGURE_OF[self.type]]:
            raise ValueError(f"A `{self.type}` trigger takes `{_FIGURE_OF[self.type]}`, and nothing else.")
        return self


class PagerDuty(Section):
    severity: Annotated[Literal["critical", "error", "warning", "info"], AnyCase] = "error"
    routing_key: str | None = None  # `${NAME}`, to be looked up when the page is sent

    @field_validator("routing_key")
    @classmethod
    def _never_the_key_itself(cls, reference: str | None) -> str | None:
        if reference is not None and not re.fullmatch(r"\$\{[A-Za-z_]\w*\}", reference):
            raise ValueError(
                "The policy is copied into the database, so it must not hold the key itself. "
                'Put the key in an environment variable, and write "${NAME}" here.'
            )
        return reference


class EscalationLevel(Section):
    level: Count
    target: Text
    sla_minutes: Minutes | None = None
    context_to_include: Many[Annotated[ContextKind, AnyCase]] = []
    auto_escalate_on_sla_breach: bool = True
    notification_channels: Many[Annotated[NotificationChannel, AnyCase]] = Field(default=["slack"], min_length=1)
    pagerduty: PagerDuty = PagerDuty()


class EscalationPolicy(Section):
    notification_channels: Many[Annotated[NotificationChannel, AnyCase]] = Field(default=["slack"], min_length=1)
    triggers: list[EscalationTrigger] = []
    levels: list[EscalationLevel] = Field(min_length=1)

    @field_validator("levels")
    @classmethod
    def _numbered_in_order(cls, levels: list[EscalationLevel]) -> list[EscalationLevel]:
        numbers = [level.level for level in levels]
        if numbers != list(range(1, len(levels) + 1)):
            raise ValueError(f"Number the levels 1, 2, 3 and so on, in order. These are {numbers}.")
        return levels

    @field_validator("levels")
    @classmethod
    def _inherit_channels(cls, levels: list[EscalationLevel], info: ValidationInfo) -> list[EscalationLevel]:
        inherited = {"notification_channels": info.data.get("notification_channels")}
        return [
            level if "notification_channels" in level.model_fields_set else level.model_copy(update=inherited)
            for level in levels
        ]

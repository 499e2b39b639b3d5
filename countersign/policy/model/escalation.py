"""Escalation policies: the levels that an unanswered request climbs, and what sends it up early."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from countersign.settings.base import AnyCase, Count, Many, Minutes, Section, Share, Text
from countersign.text.i18n import message

NotificationChannel = Literal["slack", "email", "pagerduty"]
ContextKind = Literal[
    "inquiry", "agent_reasoning", "attempted_actions", "full_conversation", "system_logs", "full_audit_trail"
]

_FIGURE_OF = {"timeout": "minutes", "confidence_below": "threshold", "retry_exceeded": "max_retries"}


class EscalationTrigger(Section):
    type: Annotated[Literal["timeout", "confidence_below", "retry_exceeded"], AnyCase] = Field(
        description="timeout takes `minutes`, confidence_below `threshold`, and retry_exceeded `max_retries`."
    )
    minutes: Minutes | None = Field(default=None, description="How long a request may go unanswered.")
    threshold: Share | None = Field(default=None, description="The confidence below which it goes up at once.")
    max_retries: Count | None = Field(
        default=None, description="How often a tool may fail in one turn before a person is asked."
    )

    @model_validator(mode="after")
    def _has_its_figure(self) -> Self:
        if [key for key in _FIGURE_OF.values() if getattr(self, key) is not None] != [_FIGURE_OF[self.type]]:
            raise ValueError(
                message(
                    "A `{type}` trigger takes `{figure_of}`, and nothing else.",
                    type=self.type,
                    figure_of=_FIGURE_OF[self.type],
                )
            )
        return self


class PagerDuty(Section):
    severity: Annotated[Literal["critical", "error", "warning", "info"], AnyCase] = Field(
        default="error", description="The page's severity."
    )
    # The variable is looked up when the page is sent.
    routing_key: str | None = Field(
        default=None, description='The environment variable that holds another service\'s key, as "${NAME}".'
    )

    @field_validator("routing_key")
    @classmethod
    def _never_the_key_itself(cls, reference: str | None) -> str | None:
        if reference is not None and not re.fullmatch(r"\$\{[A-Za-z_]\w*\}", reference):
            raise ValueError(
                message(
                    "The policy is copied into the database, so it must not hold the key itself. Put the key in an "
                    'environment variable, and write "${{NAME}}" here.'
                )
            )
        return reference


class EscalationLevel(Section):
    level: Count = Field(description="Its number: 1, 2, 3 and so on.")
    target: Text = Field(description="The role that is asked.")
    sla_minutes: Minutes | None = Field(default=None, description="How long this level has.")
    context_to_include: Many[Annotated[ContextKind, AnyCase]] = Field(
        default=[], description="What its people are sent beside the card."
    )
    auto_escalate_on_sla_breach: bool = Field(
        default=True, description="Whether to go on to the next level once `sla_minutes` have passed."
    )
    notification_channels: Many[Annotated[NotificationChannel, AnyCase]] = Field(
        default=["slack"], min_length=1, description="How its people are told."
    )
    pagerduty: PagerDuty = Field(default=PagerDuty(), description="How this level pages.")


class EscalationPolicy(Section):
    notification_channels: Many[Annotated[NotificationChannel, AnyCase]] = Field(
        default=["slack"], min_length=1, description="How a level's people are told, unless the level says."
    )
    triggers: list[EscalationTrigger] = Field(default=[], description="What takes a request to level 1 early.")
    levels: list[EscalationLevel] = Field(min_length=1, description="Who is asked, in order.")

    @field_validator("levels")
    @classmethod
    def _numbered_in_order(cls, levels: list[EscalationLevel]) -> list[EscalationLevel]:
        numbers = [level.level for level in levels]
        if numbers != list(range(1, len(levels) + 1)):
            raise ValueError(
                message("Number the levels 1, 2, 3 and so on, in order. These are {numbers}.", numbers=str(numbers))
            )
        return levels

    @field_validator("levels")
    @classmethod
    def _inherit_channels(cls, levels: list[EscalationLevel], info: ValidationInfo) -> list[EscalationLevel]:
        inherited = {"notification_channels": info.data.get("notification_channels")}
        return [
            level if "notification_channels" in level.model_fields_set else level.model_copy(update=inherited)
            for level in levels
        ]

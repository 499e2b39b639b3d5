"""What a policy says about one tool: how its calls look, what is looked up for them, and how far it is trusted."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from countersign.policy.expressions import names_in
from countersign.policy.model.field_types import BUILT_IN_NAMES, ArgumentName, Expression, Template, ToolName
from countersign.settings.base import AnyCase, Many, Section, Share, Text

Mode = Literal["shadow", "supervised", "confidence_gated", "autonomous"]
MODES: tuple[Mode, ...] = get_args(Mode)  # from the least trusted to the most


class Fact(Section):
    """A value that the bot finds for itself: a tool's answer, or an expression over what is known so far."""

    tool: ToolName | None = None
    args: dict[str, Expression] = {}
    expr: Expression | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.tool is None) == (self.expr is None) or (self.expr and self.args):
            raise ValueError("A fact has either a `tool` with its `args`, or an `expr`.")
        return self


class Weights(Section):
    """How much each signal counts towards confidence."""

    llm_self_assessment: float = Field(default=0.25, ge=0)
    retrieval_relevance: float = Field(default=0.30, ge=0)
    historical_accuracy: float = Field(default=0.30, ge=0)
    input_clarity: float = Field(default=0.15, ge=0)

    @model_validator(mode="after")
    def _something_counts(self) -> Self:
        if not any(self.model_dump().values()):
            raise ValueError("At least one weight must be above 0.")
        return self


class Autonomy(Section):
    """A figure that is None is the one that goes with the tool's present mode."""

    mode: Annotated[Mode, AnyCase] = "supervised"
    max_mode: Annotated[Mode, AnyCase] = "autonomous"
    auto_approve_threshold: Share | None = None
    advisory_threshold: Share | None = None
    sample_review_rate: Share | None = None
    rollback_error_rate: Share | None = None
    weights: Weights = Weights()

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if MODES.index(self.mode) > MODES.index(self.max_mode):
            raise ValueError(f"`mode` ({self.mode}) is above `max_mode` ({self.max_mode}).")
        if self.auto_approve_threshold is not None and (self.advisory_threshold or 0) > self.auto_approve_threshold:
            raise ValueError("`advisory_threshold` must not be above `auto_approve_threshold`.")
        return self


def _fact_name(name: str) -> str:
    if name in BUILT_IN_NAMES:
        raise ValueError("Conditions already see something by this name. Give the fact another.")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or names_in(name) != {name}:
        raise ValueError("A condition could not name this fact. Use a-z, digits and _, and no keyword such as `in`.")
    return name


class ToolRules(Section):
    title: Template | None = None
    link: Template | None = None
    facts: dict[Annotated[str, AfterValidator(_fact_name)], Fact] = {}
    show: Many[Expression] = []
    pin: Many[Expression] = []
    locked: Many[ArgumentName] = []
    secret: Many[ArgumentName] = []
    users: Many[Text] = []
    idempotent: bool | None = None  # None: as the tool's server says
    timeout_seconds: float = Field(default=60, gt=0, le=24 * 3600)
    autonomy: Autonomy | None = None

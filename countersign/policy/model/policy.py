"""`policy.yaml`: who may use which tool, and who must agree first."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from hashlib import sha256
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, PrivateAttr, ValidationInfo, field_validator

from countersign.policy.model.calendars import Calendar
from countersign.policy.model.escalation import EscalationLevel, EscalationPolicy, EscalationTrigger
from countersign.policy.model.field_types import Channel, RoleMember, ToolName, ToolPattern, is_glob
from countersign.policy.model.gates import ApprovalGate, ReviewSettings
from countersign.policy.model.tools import Autonomy, Fact, ToolRules
from countersign.settings.base import AnyCase, Data, Many, Section, Text
from countersign.settings.errors import Problem
from countersign.settings.yaml_document import Document, KeyPath

__all__ = [
    "ApprovalGate",
    "Autonomy",
    "EscalationLevel",
    "EscalationTrigger",
    "Expectation",
    "Fact",
    "Policy",
    "PolicyTest",
    "ToolRules",
]

_MAX_REMEMBERED_TOOLS = 4096  # a model can make up names without end
_NO_RULES = ToolRules()


class Expectation(Section):
    outcome: Annotated[Literal["run", "notify", "review", "deny"], AnyCase]
    gates: Many[Text] | None = None  # None: any


class PolicyTest(Section):
    name: Text
    tool: ToolName
    args: Data = {}
    facts: Data = {}  # may also give `requester` and `last_24h`
    expect: Expectation


class Policy(Section):
    version: Annotated[Literal[1], BeforeValidator(lambda written: 1 if written == "1" else written)]
    approval_channel: Channel
    language: Annotated[Literal["en", "ko"], AnyCase] = "en"
    admins: Many[Text] = []
    users: Many[Text] = []
    defaults: ReviewSettings = ReviewSettings()
    roles: dict[str, Many[RoleMember]] = {}
    allow: Many[ToolPattern] = []
    tools: dict[ToolName, ToolRules] = {}
    gates: list[ApprovalGate] = []
    escalation_policies: dict[str, EscalationPolicy] = {}
    calendars: dict[str, Calendar] = {}
    tests: list[PolicyTest] = []

    _document: Document = PrivateAttr()
    _gates_by_tool: dict[str, tuple[ApprovalGate, ...]] = PrivateAttr(default_factory=dict)

    @field_validator("gates")
    @classmethod
    def _fold_in_defaults(cls, gates: list[ApprovalGate], info: ValidationInfo) -> list[ApprovalGate]:
        defaults = info.data.get("defaults")
        return [gate.with_defaults(defaults) for gate in gates] if defaults else gates

    def read_from(self, document: Document) -> Self:
        """Record the file that this was loaded from. `source`, `digest` and `problem_at` need it."""
        self._document = document
        return self

    @property
    def source(self) -> str:
        """The file's text, with no BOM and with plain line ends."""
        return self._document.text

    @property
    def digest(self) -> str:
        return _digest(self.source)

    def channel_of(self, gate: ApprovalGate) -> str:
        return gate.channel or self.approval_channel

    def rules_for(self, tool: str) -> ToolRules:
        return self.tools.get(tool, _NO_RULES)

    def gates_for(self, tool: str) -> Sequence[ApprovalGate]:
        """The gates that name a tool, in the file's order."""
        remembered = self._gates_by_tool
        if (gates := remembered.get(tool)) is None:
            gates = tuple(gate for gate in self.gates if _names_tool(gate.tools, tool))
            if len(remembered) < _MAX_REMEMBERED_TOOLS:
                remembered[tool] = gates
        return gates

    def offers(self, tool: str) -> bool:
        return _names_tool(self.allow, tool) or any(gate.gate_type != "deny" for gate in self.gates_for(tool))

    def problem_at(self, path: KeyPath, message: str) -> Problem:
        """A problem on the line of a path such as `("gates", 2, "condition")`."""
        return self._document.problem_at(path, message)


def _names_tool(patterns: Iterable[str], tool: str) -> bool:
    return any(fnmatchcase(tool, pattern) if is_glob(pattern) else tool == pattern for pattern in patterns)


@lru_cache(maxsize=4)  # every audit event names its policy, whose file can be large
def _digest(source: str) -> str:
    return sha256(source.encode()).hexdigest()[:12]

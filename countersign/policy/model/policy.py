"""`policy.yaml`: who may use which tool, and who must agree first."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PrivateAttr, ValidationError, ValidationInfo, field_validator

from countersign.policy.lint.references import entries, find_mistakes, mapping, names
from countersign.policy.model.calendars import Calendar
from countersign.policy.model.escalation import EscalationLevel, EscalationPolicy, EscalationTrigger
from countersign.policy.model.field_types import Channel, RoleMember, ToolName, ToolPattern, is_glob
from countersign.policy.model.gates import ApprovalGate, ReviewSettings
from countersign.policy.model.tools import Autonomy, Fact, ToolRules
from countersign.settings.base import MAX_PROBLEMS, AnyCase, Data, Many, Section, SectionType, Text, validate
from countersign.settings.errors import ConfigError, Problem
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
    "load_policy",
    "parse_policy",
    "salvage_policy",
]

MAX_GATES = 2000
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


def load_policy(path: Path | str) -> Policy:
    """Read a policy file, or raise a ConfigError that holds all of its problems."""
    return _build(Document.read(path))


def parse_policy(text: str, file: str = "policy.yaml") -> Policy:
    return _build(Document(text, file))


def salvage_policy(path: Path | str) -> Policy:
    """As much of a faulty policy as parses, each part at its own line. It is for finding more errors, not for use."""
    document = Document.read(path)
    data = document.data
    tools = {}
    for tool, rules in mapping(data.get("tools")).items():
        facts = mapping(mapping(rules).get("facts"))
        tools[tool] = _sound_part(ToolRules, mapping(rules) | {"facts": {}}).model_copy(
            update={"facts": {name: _sound_fact(fact) for name, fact in facts.items()}}
        )
    any_gate = {"name": "?", "tools": ["*"], "gate_type": "mandatory"}
    policy = Policy.model_construct(
        roles={role: [] for role in mapping(data.get("roles"))},
        allow=names(data.get("allow")),
        tools=tools,
        gates=[_sound_part(ApprovalGate, gate, any_gate) for _, gate in entries(data.get("gates"))[:MAX_GATES]],
        tests=[PolicyTest.model_construct(tool=str(test.get("tool") or "*")) for _, test in entries(data.get("tests"))],
    )
    policy._document = document
    return policy


def _sound_part(
    schema: type[SectionType], data: dict[str, Any], stand_ins: dict[str, Any] | None = None
) -> SectionType:
    try:
        return schema.model_validate(data)
    except ValidationError as invalid:
        faulty = {error["loc"][0] for error in invalid.errors()}
    return schema.model_validate((stand_ins or {}) | {key: data[key] for key in data.keys() - faulty})


def _sound_fact(written: object) -> Fact:
    try:
        return Fact.model_validate(written)
    except ValidationError:
        return Fact(expr="null")  # it keeps its name, and may be of any type


def _build(document: Document) -> Policy:
    gates = document.data.get("gates")
    if isinstance(gates, list) and len(gates) > MAX_GATES:
        message = f"There are {len(gates):,} gates, and the limit is {MAX_GATES:,}."
        raise ConfigError([document.problem_at(("gates", MAX_GATES), message)])
    mistakes = islice(find_mistakes(document.data), MAX_PROBLEMS)
    policy = validate(Policy, document.data, document, [document.problem_at(*mistake) for mistake in mistakes])
    policy._document = document
    return policy


def _names_tool(patterns: Iterable[str], tool: str) -> bool:
    return any(fnmatchcase(tool, pattern) if is_glob(pattern) else tool == pattern for pattern in patterns)


@lru_cache(maxsize=4)  # every audit event names its policy, whose file can be large
def _digest(source: str) -> str:
    return sha256(source.encode()).hexdigest()[:12]

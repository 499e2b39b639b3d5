"""The files that an operator edits, and import aliases for the `config.*` modules of release 0.1.0.

Those modules have moved. An import hook builds each old one from the table below when it is first imported.
The product itself never imports through it.
"""

import sys
from importlib.abc import InspectLoader, MetaPathFinder
from importlib.machinery import ModuleSpec

# Old module -> where its names live now -> the names, as in an import statement: `new as old` for one that is renamed.
_MOVED = {
    "agent": {
        "countersign.settings.agent_file": "MaskKind, ModelSpec, McpServer, Guards, History, AgentConfig, load_agent"
    },
    "arguments": {
        "countersign.policy.arguments": (
            "Schema, MAX_BYTES, MAX_DEPTH, resolved, declared, with_defaults, validate as problems"
        ),
        "countersign.policy.argument_messages": "ArgumentProblem",
    },
    "autonomy": {
        "countersign.policy.autonomy.rollback": "ROLLBACK_WINDOW",
        "countersign.policy.autonomy.modes": (
            "RECENT_CALLS, NEEDS_ACCURACY, Thresholds as Terms, thresholds_for as terms_for, "
            "Routing, route, is_sampled, TrackRecord as Standing, ModeChange as Move, next_mode_change as next_move"
        ),
    },
    "calendars": {"countersign.policy.model.calendars": "Weekday, Calendar"},
    "conditions": {
        "countersign.policy.strict_operators": "Names, CannotEvaluate, kind_of",
        "countersign.policy.expressions": "evaluate, holds, seen, names_in, paths_in, syntax_tree, check_syntax",
        "countersign.policy.expression_nodes": "children, dotted",
    },
    "confidence": {
        "countersign.policy.autonomy.confidence": (
            "Z, ENOUGH_DECISIONS, Opinion, Confidence, assess, weighted_mean, wilson_lower_bound"
        )
    },
    "document": {"countersign.settings.yaml_document": "MAX_BYTES, MAX_DEPTH, KeyPath, Unquoted, Document"},
    "escalation_policies": {
        "countersign.policy.model.escalation": (
            "NotificationChannel, ContextKind, EscalationTrigger, PagerDuty, EscalationLevel, EscalationPolicy"
        )
    },
    "expression_checks": {"countersign.policy.lint.type_check": "TypeChecker as Reading"},
    "facts": {"countersign.policy.facts": "LookUp, gather_facts, values_of"},
    "gates": {
        "countersign.policy.model.gates": (
            "GateType, Decision, NEED_PEOPLE, ReviewSettings as ReviewTerms, ApprovalGate"
        )
    },
    "grounding": {"countersign.policy.autonomy.grounding": "MOST_VALUES, Grounding, ground, amounts_in"},
    "json_schemas": {"cli.commands.editor_schemas": "FILES, schema_text"},
    "key_descriptions": {},  # each description is now on its field
    "ladder": {"countersign.policy.ladder": "DAY, PROMPT_REMINDERS, Position, Deadline as Step, Ladder"},
    "personal_data": {"countersign.masking.detector": "Found, Detector"},
    "policy": {
        "countersign.policy.load": "MAX_GATES, load_policy, parse_policy, salvage_policy",
        "countersign.policy.model.policy": "Expectation, PolicyTest, Policy",
        "countersign.policy.model.gates": "ApprovalGate",
        "countersign.policy.model.tools": "Autonomy, Fact, ToolRules",
        "countersign.policy.model.escalation": "EscalationLevel, EscalationTrigger",
    },
    "policy_checks": {"countersign.policy.lint.references": "Mistakes, find_mistakes, mapping, entries, names"},
    "policy_tests": {"countersign.policy.lint.examples": "failing_tests"},
    "policy_warnings": {"countersign.policy.lint.warnings": "warnings_about"},
    "problems": {"countersign.settings.errors": "Problem, in_order, ConfigError, did_you_mean, UsageError as Stop"},
    "schema": {
        "countersign.settings.base": (
            "MAX_PROBLEMS, Section, Member, SectionType, AnyCase, Many, Data, Text, Count, Share, Hours, Minutes, "
            "validate"
        )
    },
    "settings": {"countersign.settings.environment": "Settings, load_settings"},
    "shapes": {
        "countersign.policy.lint.static_types": (
            "NUMBER, TEXT, TRUTH, LIST, OBJECT, StaticType as Shape, plain, ANYTHING, Record, ListOf, "
            "static_type_of as shape_of"
        )
    },
    "templates": {"countersign.policy.templates": "LONGEST_TITLE, title_for, link_for"},
    "terms": {
        "countersign.policy.model.field_types": (
            "REQUESTER, DM, BUILT_IN_NAMES, is_glob, Expression, Condition, ToolPattern, ToolName, ArgumentName, "
            "Channel, RoleMember, Template"
        )
    },
    "tool_checks": {"countersign.policy.lint.against_tools": "Paths, check_against_tools, ToolCheck"},
    "tool_rules": {"countersign.policy.model.tools": "Mode, MODES, Fact, Weights, Autonomy, ToolRules"},
    "tools": {"countersign.policy.tool_spec": "ToolSpec"},
    "vault": {"countersign.masking.vault": "UnknownToken, Entry, Vault"},
    "verdict": {
        "countersign.policy.verdict": (
            "Effect as Outcome, Call, Finding, Verdict, evaluate as judge, is_offered, may_talk, "
            "counts_earlier_calls, tally, reviewing_gate, fallback_gate, standby_gates"
        )
    },
    "visible": {"countersign.text.invisible_characters": "reveal_invisible as visible"},
    "words": {"countersign.text.i18n": "set_language as speak, say"},
}

# What an old module had that an import cannot give.
_EXTRA_SOURCE = {
    "json_schemas": "if __name__ == '__main__': from cli.commands.editor_schemas import write_schemas; write_schemas()",
    "key_descriptions": "from config import _key_descriptions; DESCRIPTIONS = _key_descriptions()",
    "policy": (
        "__all__ = ['ApprovalGate', 'Autonomy', 'EscalationLevel', 'EscalationTrigger', 'Expectation', 'Fact', "
        "'Policy', 'PolicyTest', 'ToolRules', 'load_policy', 'parse_policy', 'salvage_policy']"
    ),
}


def _key_descriptions() -> dict[str, dict[str, str | None]]:
    """The description of each YAML key, by the released name of the model that has the key."""
    from countersign.policy.model.policy import Policy
    from countersign.settings.agent_file import AgentConfig
    from countersign.settings.base import Section, sections_in

    descriptions = {}
    pending: list[type[Section]] = [Policy, AgentConfig]
    while pending:
        model = pending.pop()
        descriptions[model.__name__] = {key: field.description for key, field in model.model_fields.items()}
        pending += [inner for field in model.model_fields.values() for inner in sections_in(field.annotation)]
    descriptions["ReviewTerms"] = descriptions.pop("ReviewSettings")
    return descriptions


class _MovedModules(MetaPathFinder, InspectLoader):
    """Finds an old module, and gives it a source made of imports. With a source, `python -m` can run it too."""

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = fullname.partition(".")
        return ModuleSpec(fullname, self) if package == __name__ and module in _MOVED else None

    def get_source(self, fullname: str) -> str:
        module = fullname.partition(".")[2]
        imports = [f"from {home} import {names}" for home, names in _MOVED[module].items()]
        return "\n".join([*imports, _EXTRA_SOURCE.get(module, "")])


sys.meta_path.append(_MovedModules())

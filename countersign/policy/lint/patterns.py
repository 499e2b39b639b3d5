"""Warnings about regular expressions: one that matches less than it seems to, and one that can run out of time."""

from collections.abc import Iterator, Mapping
from typing import Any

from rule_engine import ast  # type: ignore[import-untyped]

from countersign.policy.expression_nodes import children
from countersign.policy.expressions import syntax_tree
from countersign.policy.lint.pattern_shapes import is_anchored, is_slow, is_slow_in_a_schema
from countersign.policy.lint.references import Mistakes
from countersign.policy.model.policy import Policy
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.yaml_document import KeyPath

_MATCH_AT_THE_START = {"eq_fzm": "=~", "ne_fzm": "!~"}  # by rule-engine's names
_HOW_TO_MEND = r"Let each character fit in one way only: `[\w\s]+`, not `(\w+\s?)+`."


def in_policy(policy: Policy) -> Mistakes:
    for path, expression in _expressions(policy):
        for comparison in _pattern_comparisons(syntax_tree(expression)):
            operator = _MATCH_AT_THE_START.get(comparison.type)
            for message in _doubts(comparison.right.value, operator):
                yield path, message


def in_masks(mask_patterns: Mapping[str, str]) -> Mistakes:
    for kind, pattern in mask_patterns.items():
        if is_slow(pattern, anywhere=True):
            yield ("guards", "mask_patterns", kind), f"{_slow(pattern, 'all of that text is masked')} {_HOW_TO_MEND}"


def in_schema(spec: ToolSpec) -> Iterator[str]:
    for pattern in dict.fromkeys(_schema_patterns(spec.schema)):
        if is_slow_in_a_schema(pattern):
            yield f"In the schema of `{spec.name}`: {_slow(pattern, 'the call is refused')} {_HOW_TO_MEND}"


def _doubts(pattern: str, start_operator: str | None) -> Iterator[str]:
    if "\b" in pattern:
        yield r'Between plain quotes, \b is a backspace. For the edge of a word, put r before them: r"\bdrop\b".'
    if start_operator and not is_anchored(pattern):
        yield (
            f"`{start_operator}` tries {_quoted(pattern)} only at the start of the text. To look anywhere in it, "
            f"write `{start_operator}~`. If the start is meant, begin the pattern with ^, as in `^(a|b)`."
        )
    if is_slow(pattern, anywhere=not start_operator):
        yield f"{_slow(pattern, 'the expression cannot be evaluated')} {_HOW_TO_MEND}"


def _slow(pattern: str, consequence: str) -> str:
    return f"The pattern {_quoted(pattern)} runs out of time on some text, and then {consequence}."


def _quoted(pattern: str) -> str:
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in pattern[:60])
    return f"`{shown}{'…' if len(pattern) > 60 else ''}`"


def _expressions(policy: Policy) -> Iterator[tuple[KeyPath, str]]:
    for tool, rules in policy.tools.items():
        for name, fact in rules.facts.items():
            yield from ((("tools", tool, "facts", name, *key), text) for key, text in fact.texts.items())
            if fact.expr:
                yield ("tools", tool, "facts", name, "expr"), fact.expr
            yield from ((("tools", tool, "facts", name, "args", key), text) for key, text in fact.args.items())
        yield from ((("tools", tool, "totals", name, "per"), it.per) for name, it in rules.totals.items() if it.per)
        for key, expressions in (("show", rules.show), ("pin", rules.pin)):
            yield from ((("tools", tool, key, index), text) for index, text in enumerate(expressions))
    for index, gate in enumerate(policy.gates):
        for key, expression in (("condition", gate.condition), ("approvers_from", gate.approvers_from)):
            if expression:
                yield ("gates", index, key), expression


def _pattern_comparisons(node: Any) -> Iterator[Any]:
    """Those whose pattern is written out."""
    if isinstance(node, ast.FuzzyComparisonExpression) and isinstance(node.right, ast.StringExpression):
        yield node
    for child in children(node):
        yield from _pattern_comparisons(child)


def _schema_patterns(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("pattern"), str):
            yield node["pattern"]
        if isinstance(node.get("patternProperties"), dict):
            yield from node["patternProperties"]
        node = [part for keyword, part in node.items() if keyword not in ("default", "examples")]
    if isinstance(node, list):
        for part in node:
            yield from _schema_patterns(part)

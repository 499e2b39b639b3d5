"""Finds the regular expressions in a policy, a mask or a schema, and warns of those that can run out of time."""

from collections.abc import Iterator, Mapping

from rule_engine import ast  # type: ignore[import-untyped]

from countersign.policy.expressions import nodes_in
from countersign.policy.lint.pattern_shapes import is_slow, is_slow_in_a_schema
from countersign.policy.lint.places import expressions_of
from countersign.policy.lint.references import Mistakes
from countersign.policy.model.policy import Policy
from countersign.policy.tool_spec import ToolSpec

START_OPERATORS = {"eq_fzm": "=~", "ne_fzm": "!~"}  # by rule-engine's names
_HOW_TO_MEND = r"Let each character fit in one way only: `[\w\s]+`, not `(\w+\s?)+`."


def in_policy(policy: Policy) -> Mistakes:
    for path, expression in expressions_of(policy):
        for kind, pattern in comparisons_in(expression):
            if pattern and is_slow(pattern, anywhere=kind not in START_OPERATORS):
                yield path, f"{_slow(pattern, 'the expression cannot be evaluated')} {_HOW_TO_MEND}"


def in_masks(mask_patterns: Mapping[str, str]) -> Mistakes:
    for kind, pattern in mask_patterns.items():
        if is_slow(pattern, anywhere=True):
            yield ("guards", "mask_patterns", kind), f"{_slow(pattern, 'all of that text is masked')} {_HOW_TO_MEND}"


def in_schema(spec: ToolSpec) -> Iterator[str]:
    for pattern in dict.fromkeys(_schema_patterns(spec.schema)):
        if is_slow_in_a_schema(pattern):
            yield f"In the schema of `{spec.name}`: {_slow(pattern, 'the call is refused')} {_HOW_TO_MEND}"


def _slow(pattern: str, consequence: str) -> str:
    return f"The pattern {quoted(pattern)} runs out of time on some text, and then {consequence}."


def quoted(pattern: str) -> str:
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in pattern[:60])
    return f"`{shown}{'…' if len(pattern) > 60 else ''}`"


def comparisons_in(expression: str) -> Iterator[tuple[str, str | None]]:
    """Yield each match in an expression: its operator, and its pattern, or None if that is not written out."""
    for node in nodes_in(expression):
        if isinstance(node, ast.FuzzyComparisonExpression):
            yield node.type, node.right.value if isinstance(node.right, ast.StringExpression) else None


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

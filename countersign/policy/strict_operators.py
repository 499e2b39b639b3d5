"""Strict comparison, membership and attribute access: a type mismatch or a missing name raises instead of being false.

It overrides rule-engine on each parsed rule, never on the library's classes.
"""

import operator
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from unicodedata import normalize

from rule_engine import ast, errors  # type: ignore[import-untyped]
from rule_engine.types import coerce_value  # type: ignore[import-untyped]

from countersign.policy.expression_nodes import children, dotted
from countersign.settings.errors import did_you_mean

Names = Mapping[str, Any]
_KINDS: list[tuple[Any, str]] = [
    (type(None), "null"),
    (bool, "true or false"),
    (Decimal | int | float, "a number"),
    (str, "text"),
    (tuple | list | set, "a list"),
    (Mapping, "an object"),
    (datetime, "a date"),
    (timedelta, "a duration"),
]
_ORDERINGS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


class CannotEvaluate(Exception):
    """An expression has no value for this call. The reason is shown on cards, so it holds names and never values."""

    def __init__(self, reason: str, cause: str = "") -> None:
        super().__init__(reason)
        self.cause = cause or reason  # for a card, where the reason quotes a tool's error


def kind_of(value: Any) -> str:
    """A value's type, in the words that messages use."""
    if isinstance(value, Decimal) and value.is_nan():
        raise CannotEvaluate("a value is not a number (NaN)")
    for types, kind in _KINDS:
        if isinstance(value, types):
            return kind
    raise CannotEvaluate("a value is of a kind that a policy cannot use")


def look_up(names: Names, name: str, shown_as: str | None = None) -> Any:
    """Resolve a name. It raises if the name is missing, is NaN, or is a fact that could not be had."""
    if name not in names:
        raise CannotEvaluate(f"`{shown_as or name}` is missing.{did_you_mean(name, map(str, names))}".rstrip("."))
    value = names[name]
    if isinstance(value, CannotEvaluate):
        raise value.with_traceback(None)
    if isinstance(value, float | Decimal) and value != value:
        raise CannotEvaluate(f"`{shown_as or name}` is not a number (NaN)")
    return value


def make_strict(node: Any) -> None:
    """Replace `evaluate` on the lenient nodes of a parsed rule. rule-engine has no hook for its operators."""
    if type(node) in (ast.ComparisonExpression, ast.ArithmeticComparisonExpression):
        node.evaluate = partial(_compare, node)
    elif isinstance(node, ast.ContainsExpression):
        node.evaluate = partial(_contains, node)
    elif isinstance(node, ast.GetAttributeExpression):
        node.evaluate = partial(_attribute, node)
    for child in children(node):
        make_strict(child)
        if isinstance(node, ast.ComparisonExpression | ast.ContainsExpression | ast.FunctionCallExpression):
            child.evaluate = partial(_operand, child.evaluate)


def _operand(evaluator: Callable[[Names], Any], names: Names) -> Any:
    return composed(evaluator(names))


def composed(value: Any) -> Any:
    """A value with its text in Unicode NFC. A Mac writes 서울 as five letters and not two, and both must be equal."""
    if isinstance(value, str):
        return normalize("NFC", value)
    if isinstance(value, Mapping):
        return {composed(key): composed(member) for key, member in value.items()}
    return type(value)(map(composed, value)) if isinstance(value, tuple | list | set) else value


def _compare(node: Any, names: Names) -> bool:
    left, right = node.left.evaluate(names), node.right.evaluate(names)
    if node.type in ("eq", "ne"):
        equal = _equal(left, right, node.left)
        return equal if node.type == "eq" else not equal
    if kind_of(left) != kind_of(right) or left is None:
        raise _mismatch(left, right, node.left)
    return bool(_ORDERINGS[node.type](left, right))


def _contains(node: Any, names: Names) -> bool:
    member, container = node.member.evaluate(names), node.container.evaluate(names)
    if isinstance(container, str) and isinstance(member, str):
        return member in container
    if not isinstance(container, tuple | set | Mapping):
        raise CannotEvaluate(f"cannot look for {kind_of(member)} in {kind_of(container)}")
    kind = kind_of(member)
    alike_first = sorted(container, key=lambda candidate: kind_of(candidate) != kind)
    return any(_equal(member, candidate, node.member) for candidate in alike_first)


def _equal(left: Any, right: Any, subject: Any) -> bool:
    if kind_of(left) != kind_of(right):
        if left is None or right is None:
            return False
        raise _mismatch(left, right, subject)
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(_equal(a, b, subject) for a, b in zip(left, right, strict=True))
    if isinstance(left, Mapping):
        return left.keys() == right.keys() and all(_equal(left[key], right[key], subject) for key in left)
    if isinstance(left, tuple | set):
        return set(left) == set(right)
    return bool(left == right)


def _mismatch(left: Any, right: Any, subject: Any) -> CannotEvaluate:
    if name := dotted(subject):
        return CannotEvaluate(f"`{name}` is {kind_of(left)}, and cannot be compared with {kind_of(right)}")
    return CannotEvaluate(f"{kind_of(left)} cannot be compared with {kind_of(right)}")


def _attribute(node: Any, names: Names) -> Any:
    owner = node.object.evaluate(names)
    if isinstance(owner, Mapping):
        return look_up(owner, node.name, dotted(node))
    if owner is None and node.safe:
        return None
    try:
        return coerce_value(node.context.resolve_attribute(names, composed(owner), node.name), verify_type=False)
    except errors.AttributeResolutionError:
        subject = f"`{name}`" if (name := dotted(node.object)) else "a value"
        raise CannotEvaluate(f"{subject} is {kind_of(owner)}, which has no `{node.name}`") from None

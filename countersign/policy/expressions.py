"""The expressions of a policy, on rule-engine, made strict: what is unclear raises instead of being false."""

import json
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any
from unicodedata import normalize

from rule_engine import Context, DataType, Rule, ast, errors  # type: ignore[import-untyped]
from rule_engine.types import coerce_value  # type: ignore[import-untyped]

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

# What an expression that does not parse may look like outside its strings, and what its writer needs to know.
_TRAPS = [
    (r"[“”‘’]", "Use straight quotes, not curly ones."),
    (r"[\"']", "A quote is not closed. If the text holds a #, put the whole expression in quotes."),
    (r"\d,\d{3}\b|\d_\d", "Write numbers without separators: 50000, not 50,000."),
    (r"&&|\|\||!(?![=~])|\b(AND|OR|NOT|IN|And|Or|Not)\b", "Write `and`, `or`, `not` and `in`, in lower case."),
    (r"=>|=<|<>|[≥≤≠]", "The comparisons are ==, !=, <, <=, > and >=."),
    (r"(?<![=!<>])=(?![=~])", "To compare, write == rather than =."),
    (r"\d\s?[^\W\d](?<![aoif])|[$₩€£]\s?\d", "Write numbers in full, with no unit or currency."),
    (r"[^\x00-\x7f]", 'Put text in quotes. For an argument with such a name, write args["name"].'),
]


class CannotEvaluate(Exception):
    """Its text is a short reason, fit for a card: it holds names, never values."""


def evaluate(expression: str, names: Names) -> Any:
    """The value of an expression, as plain JSON-like data."""
    rule = _parse(expression)
    return _run(rule.evaluate, names)


def holds(condition: str, names: Names) -> bool:
    result = evaluate(condition, names)
    if not isinstance(result, bool):
        raise CannotEvaluate(f"the result is {kind_of(result)}, not true or false")
    return result


def seen(expression: str, names: Names) -> dict[str, Any]:
    """The dotted names that an expression reads, with their values. Those that have no value are left out."""
    values = {}
    for node in _reads(expression):
        try:
            values[dotted(node)] = _run(node.evaluate, names)
        except CannotEvaluate:
            continue
    return values


@lru_cache(maxsize=8192)
def names_in(expression: str) -> frozenset[str]:
    """The top-level names that an expression reads; none, if it does not parse."""
    return frozenset(_root(node).name for node in _reads(expression))


@lru_cache(maxsize=8192)
def paths_in(expression: str) -> frozenset[tuple[str, ...]]:
    """What an expression reads, step by step: `order.total` and `order["total"]` are both ("order", "total")."""

    def steps(node: Any) -> tuple[str, ...]:
        if isinstance(node, ast.SymbolExpression):
            return (node.name,)
        if isinstance(node, ast.GetAttributeExpression):
            return (*steps(node.object), node.name)
        return (*steps(node.container), node.item.value)

    return frozenset(map(steps, _reads(expression)))


def syntax_tree(expression: str) -> Any:
    return _parse(expression).statement.expression


@lru_cache(maxsize=8192)  # each review's copy of its gate comes through here whenever it is read
def check_syntax(expression: str, *, is_condition: bool = False) -> str:
    """Return the expression, or raise ValueError with what its writer should change."""
    try:
        statement = _parse(expression).statement
    except CannotEvaluate as error:
        raise ValueError(str(error)) from None
    if statement.comment:  # on folded lines it would swallow the rest of the condition
        raise ValueError("A # cannot be part of an expression. Put the comment on a line of its own, above the key.")
    for name in sorted(names_in(expression)):
        if name.lower() in ("true", "false", "null") or name == "None":
            raise ValueError(f"`{name}` would be read as a name. Write true, false or null, in lower case.")
    if _joins_a_bare_value(statement.expression):
        raise ValueError('Each side of `and` and `or` must be a whole test. For a choice, write `city in ["A", "B"]`.')
    if is_condition:
        if expression.strip().lower() in ("yes", "no", "on", "off"):
            raise ValueError("Write a test such as `amount > 50000`. A gate with no `condition` always applies.")
        if statement.expression.result_type not in (DataType.BOOLEAN, DataType.UNDEFINED):
            raise ValueError("A condition must come out true or false, as `amount > 50000` does.")
    return expression


def _joins_a_bare_value(node: Any) -> bool:
    """`city == "A" or "B"` parses, and is always true."""
    parts = list(children(node))
    is_bare = any(isinstance(part, ast.StringExpression | ast.FloatExpression) for part in parts)
    return (isinstance(node, ast.LogicExpression) and is_bare) or any(map(_joins_a_bare_value, parts))


@lru_cache(maxsize=8192)
def _parse(expression: str) -> Any:
    if not expression.strip():
        raise CannotEvaluate("The expression is blank.")
    try:
        rule = Rule(_composed(expression), Context(resolver=_look_up, default_timezone="utc"))
        _make_strict(rule.statement.expression)
    except Exception as error:  # constants are worked out while parsing, so this may be any error
        code = re.sub(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", " ", expression)
        advice = next((advice for pattern, advice in _TRAPS if re.search(pattern, code)), None)
        raise CannotEvaluate(advice or _syntax_fault(error)) from None
    return rule


def _syntax_fault(error: Exception) -> str:
    if isinstance(error, errors.RuleSyntaxError) and error.token:
        return (
            f"The expression cannot be read from `{str(error.token.value)[:20]}`, character {error.token.lexpos + 1}."
        )
    if isinstance(error, errors.RuleSyntaxError) and error.message.startswith("syntax error at"):
        return "The expression ends too soon."
    return f"The expression is not valid: {getattr(error, 'message', 'it cannot be worked out')}."


def _run(evaluator: Callable[[Names], Any], names: Names) -> Any:
    try:
        return _plain(evaluator(names))
    except CannotEvaluate:
        raise
    except errors.LookupError:
        raise CannotEvaluate("an item that it looks up is missing") from None
    except errors.EngineError as error:
        raise CannotEvaluate(error.message) from None
    except Exception as error:  # whatever went wrong, a person decides
        raise CannotEvaluate(f"it cannot be worked out ({type(error).__name__})") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise CannotEvaluate("the result is not a finite number")
        return int(value) if value == value.to_integral_value() and value.adjusted() < 300 else float(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(member) for key, member in value.items()}
    if isinstance(value, tuple | list | set):
        return [_plain(member) for member in (sorted(value, key=str) if isinstance(value, set) else value)]
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    kind_of(value)
    return value


def kind_of(value: Any) -> str:
    if isinstance(value, Decimal) and value.is_nan():
        raise CannotEvaluate("a value is not a number (NaN)")
    for types, kind in _KINDS:
        if isinstance(value, types):
            return kind
    raise CannotEvaluate("a value is of a kind that a policy cannot use")


def _look_up(names: Names, name: str, shown_as: str | None = None) -> Any:
    if name not in names:
        raise CannotEvaluate(f"`{shown_as or name}` is missing.{did_you_mean(name, map(str, names))}".rstrip("."))
    value = names[name]
    if isinstance(value, CannotEvaluate):
        raise value.with_traceback(None)
    if isinstance(value, float | Decimal) and value != value:
        raise CannotEvaluate(f"`{shown_as or name}` is not a number (NaN)")
    return value


def _make_strict(node: Any) -> None:
    """rule-engine has no hook for its operators, so the lenient nodes of a parsed rule get another `evaluate`."""
    if type(node) in (ast.ComparisonExpression, ast.ArithmeticComparisonExpression):
        node.evaluate = partial(_compare, node)
    elif isinstance(node, ast.ContainsExpression):
        node.evaluate = partial(_contains, node)
    elif isinstance(node, ast.GetAttributeExpression):
        node.evaluate = partial(_attribute, node)
    for child in children(node):
        _make_strict(child)
        if isinstance(node, ast.ComparisonExpression | ast.ContainsExpression | ast.FunctionCallExpression):
            child.evaluate = partial(_operand, child.evaluate)


def _operand(evaluator: Callable[[Names], Any], names: Names) -> Any:
    return _composed(evaluator(names))


def _composed(value: Any) -> Any:
    """Text that reads the same must compare the same, though a Mac writes 서울 as five letters and not two."""
    if isinstance(value, str):
        return normalize("NFC", value)
    if isinstance(value, Mapping):
        return {_composed(key): _composed(member) for key, member in value.items()}
    return type(value)(map(_composed, value)) if isinstance(value, tuple | list | set) else value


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
        return _look_up(owner, node.name, dotted(node))
    if owner is None and node.safe:
        return None
    try:
        return coerce_value(node.context.resolve_attribute(names, _composed(owner), node.name), verify_type=False)
    except errors.AttributeResolutionError:
        subject = f"`{name}`" if (name := dotted(node.object)) else "a value"
        raise CannotEvaluate(f"{subject} is {kind_of(owner)}, which has no `{node.name}`") from None


def children(node: Any) -> Iterator[Any]:
    def nodes_in(part: Any) -> Iterator[Any]:
        if isinstance(part, ast.ExpressionBase):
            yield part
        elif isinstance(part, tuple | list | set):
            for member in part:
                yield from nodes_in(member)

    parts = "left right member container object item start stop function arguments value"
    for part in f"{parts} iterable condition result case_true case_false".split():
        yield from nodes_in(getattr(node, part, None))


@lru_cache(maxsize=8192)
def _reads(expression: str) -> tuple[Any, ...]:
    """The nodes that read from the names, each with as many of its dots as lead to data."""

    def walk(node: Any, loop_variables: frozenset[str]) -> Iterator[Any]:
        if dotted(node):
            if _root(node).name not in loop_variables:
                yield node
            return
        for child in children(node):
            if isinstance(node, ast.ComprehensionExpression) and child is not node.iterable:
                yield from walk(child, loop_variables | {node.variable})
            elif isinstance(node, ast.FunctionCallExpression) and child is node.function:
                yield from walk(getattr(child, "object", child), loop_variables)  # of `city.starts_with`, `city`
            else:
                yield from walk(child, loop_variables)

    try:
        return tuple(walk(_parse(expression).statement.expression, frozenset()))
    except CannotEvaluate:
        return ()


def dotted(node: Any) -> str:
    """`order.total` or `args["odd-name"]`, for a node that is such a name; else nothing."""
    if isinstance(node, ast.SymbolExpression):
        return "" if node.scope else str(node.name)
    if isinstance(node, ast.GetAttributeExpression) and (owner := dotted(node.object)):
        return f"{owner}.{node.name}"
    is_lookup = isinstance(node, ast.GetItemExpression)
    if is_lookup and isinstance(node.item, ast.StringExpression) and (owner := dotted(node.container)):
        return f"{owner}[{json.dumps(node.item.value, ensure_ascii=False)}]"
    return ""


def _root(node: Any) -> Any:
    return node if isinstance(node, ast.SymbolExpression) else _root(next(children(node)))

"""The policy's expression language: evaluating an expression, checking it, and listing what it reads."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal, localcontext
from functools import lru_cache
from typing import Any

from rule_engine import DataType, ast, errors  # type: ignore[import-untyped]

from countersign.policy.evaluator import ARITHMETIC, Evaluator
from countersign.policy.expression_nodes import children, dotted
from countersign.policy.parsing import parse
from countersign.policy.strict_operators import CannotEvaluate, Names, kind_name
from countersign.text import patterns
from countersign.text.exact_json import LONGEST_INTEGER, read_number, spelled_out
from countersign.text.i18n import message

__all__ = [
    "CannotEvaluate",
    "check_syntax",
    "evaluate",
    "holds",
    "names_in",
    "nodes_in",
    "paths_in",
    "seen",
    "syntax_tree",
]


def evaluate(expression: str, names: Names) -> Any:
    """Return the value of an expression, as plain JSON-like data. A number that no float holds is a `LongNumber`."""
    return _run(syntax_tree(expression), names)


def holds(condition: str, names: Names) -> bool:
    result = evaluate(condition, names)
    if not isinstance(result, bool):
        raise CannotEvaluate(message("the result is {kind}, not true or false", kind=kind_name(result)))
    return result


def seen(expression: str, names: Names) -> dict[str, Any]:
    """Return the dotted names that an expression reads, with their values. Those that have no value are left out."""
    values = {}
    for node in _reads(expression):
        try:
            values[dotted(node)] = spelled_out(_run(node, names))
        except CannotEvaluate:
            continue
    return values


@lru_cache(maxsize=8192)
def names_in(expression: str) -> frozenset[str]:
    """Return the top-level names that an expression reads; none, if it does not parse."""
    return frozenset(_root(node).name for node in _reads(expression))


@lru_cache(maxsize=8192)
def paths_in(expression: str) -> frozenset[tuple[str, ...]]:
    """The attribute paths that an expression reads: `order.total` and `order["total"]` are both ("order", "total")."""

    def steps(node: Any) -> tuple[str, ...]:
        if isinstance(node, ast.SymbolExpression):
            return (node.name,)
        if isinstance(node, ast.GetAttributeExpression):
            return (*steps(node.object), node.name)
        return (*steps(node.container), node.item.value)

    return frozenset(map(steps, _reads(expression)))


def nodes_in(expression: str) -> Iterator[Any]:
    """Yield every node of an expression's syntax tree; none, if it does not parse."""

    def walk(node: Any) -> Iterator[Any]:
        yield node
        for child in children(node):
            yield from walk(child)

    with suppress(CannotEvaluate):
        yield from walk(syntax_tree(expression))


def syntax_tree(expression: str) -> Any:
    return parse(expression).expression


@lru_cache(maxsize=8192)  # called whenever a stored review, with its copy of a gate, is read
def check_syntax(expression: str, *, is_condition: bool = False) -> str:
    """Return the expression, or raise ValueError with what its writer should change."""
    try:
        statement = parse(expression)
    except CannotEvaluate as error:
        raise ValueError(error.reason) from None
    if statement.comment:  # on folded lines it would swallow the rest of the condition
        raise ValueError(
            message("A # cannot be part of an expression. Put the comment on a line of its own, above the key.")
        )
    for name in sorted(names_in(expression)):
        if name.lower() in ("true", "false", "null") or name == "None":
            raise ValueError(
                message("`{name}` would be read as a name. Write true, false or null, in lower case.", name=name)
            )
    if _joins_a_bare_value(statement.expression):
        raise ValueError(
            message('Each side of `and` and `or` must be a whole test. For a choice, write `city in ["A", "B"]`.')
        )
    if is_condition:
        if expression.strip().lower() in ("yes", "no", "on", "off"):
            raise ValueError(
                message("Write a test such as `amount > 50000`. A gate with no `condition` always applies.")
            )
        if statement.expression.result_type not in (DataType.BOOLEAN, DataType.UNDEFINED):
            raise ValueError(message("A condition must come out true or false, as `amount > 50000` does."))
    return expression


def _joins_a_bare_value(node: Any) -> bool:
    """Whether `and` or `or` has a literal for an operand: `city == "A" or "B"` parses, and is always true."""
    parts = list(children(node))
    is_bare = any(isinstance(part, ast.StringExpression | ast.FloatExpression) for part in parts)
    return (isinstance(node, ast.LogicExpression) and is_bare) or any(map(_joins_a_bare_value, parts))


def _run(node: Any, names: Names) -> Any:
    try:
        with patterns.one_budget(), localcontext(ARITHMETIC):
            return _plain(Evaluator(names).value(node))
    except CannotEvaluate:
        raise
    except patterns.Unfinished as why:
        raise CannotEvaluate(why.args[0]) from None
    except errors.EngineError as error:  # from one of rule-engine's functions or attributes
        raise CannotEvaluate(error.message) from None
    except Exception as error:  # whatever went wrong, a person decides
        raise CannotEvaluate(message("it cannot be worked out ({error})", error=type(error).__name__)) from None


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise CannotEvaluate(message("the result is not a finite number"))
        is_whole = value == value.to_integral_value() and value.adjusted() < LONGEST_INTEGER
        return int(value) if is_whole else read_number(str(value))
    if isinstance(value, Mapping):
        return {_plain(key): _plain(member) for key, member in value.items()}
    if isinstance(value, tuple | list | set):
        return [_plain(member) for member in (sorted(value, key=str) if isinstance(value, set) else value)]
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    kind_name(value)  # raises for bytes and functions
    return value


@lru_cache(maxsize=8192)
def _reads(expression: str) -> tuple[Any, ...]:
    """Return the nodes that read a name, each with its whole path: `order.total`, but not a method's name."""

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
        return tuple(walk(parse(expression).expression, frozenset()))
    except CannotEvaluate:
        return ()


def _root(node: Any) -> Any:
    return node if isinstance(node, ast.SymbolExpression) else _root(next(children(node)))

"""The policy's expression language, on rule-engine: parsing, evaluation, and advice on syntax errors."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Context as DecimalContext
from decimal import Decimal, localcontext
from functools import lru_cache
from typing import Any

from rule_engine import Context, DataType, Rule, ast, errors  # type: ignore[import-untyped]
from rule_engine.ast.binary import comparison  # type: ignore[import-untyped]

from countersign.policy.expression_nodes import children, dotted
from countersign.policy.moment import bind_to_moment
from countersign.policy.strict_operators import CannotEvaluate, Names, composed, kind_of, look_up, make_strict
from countersign.text import patterns
from countersign.text.exact_json import LONGEST_INTEGER, PRECISION, read_number, spelled_out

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

# In the module and not on each rule, since a match between constants is worked out while parsing.
comparison.re = patterns

_ARITHMETIC = DecimalContext(prec=PRECISION)

# One for all, since it takes as long to make as an expression to parse. Each evaluation starts it afresh, per thread.
_CONTEXT = Context(resolver=look_up, default_timezone="utc", decimal_context=_ARITHMETIC)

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


def evaluate(expression: str, names: Names) -> Any:
    """The value of an expression, as plain JSON-like data. A number that no float holds is a `LongNumber`."""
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
            values[dotted(node)] = spelled_out(_run(node.evaluate, names))
        except CannotEvaluate:
            continue
    return values


@lru_cache(maxsize=8192)
def names_in(expression: str) -> frozenset[str]:
    """The top-level names that an expression reads; none, if it does not parse."""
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
    """Whether `and` or `or` has a literal for an operand: `city == "A" or "B"` parses, and is always true."""
    parts = list(children(node))
    is_bare = any(isinstance(part, ast.StringExpression | ast.FloatExpression) for part in parts)
    return (isinstance(node, ast.LogicExpression) and is_bare) or any(map(_joins_a_bare_value, parts))


@lru_cache(maxsize=8192)
def _parse(expression: str) -> Any:
    if not expression.strip():
        raise CannotEvaluate("The expression is blank.")
    try:
        with localcontext(_ARITHMETIC):
            rule = Rule(composed(expression), _CONTEXT)
        make_strict(rule.statement.expression)
        bind_to_moment(rule.statement.expression)
    except patterns.Unfinished as why:
        raise CannotEvaluate(f"The expression cannot be worked out: {why}.") from None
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
        with patterns.one_budget(), localcontext(_ARITHMETIC):
            return _plain(evaluator(names))
    except CannotEvaluate:
        raise
    except patterns.Unfinished as why:
        raise CannotEvaluate(str(why)) from None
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
    kind_of(value)
    return value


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


def _root(node: Any) -> Any:
    return node if isinstance(node, ast.SymbolExpression) else _root(next(children(node)))

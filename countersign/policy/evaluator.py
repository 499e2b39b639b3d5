"""Evaluates the syntax tree that rule-engine parses from an expression.

rule-engine supplies the parser, the `$functions` and attributes such as `.length`. Its own evaluation is not used,
because it treats a type mismatch as false, reads the machine's clock, and matches patterns with no time limit.
"""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Context as DecimalContext
from typing import Any

from rule_engine import Context, DataType, ast, errors  # type: ignore[import-untyped]
from rule_engine.types import coerce_value  # type: ignore[import-untyped]

from countersign.policy import strict_operators as operators
from countersign.policy.expression_nodes import dotted
from countersign.policy.moment import MOMENT, Moment, is_clock
from countersign.policy.strict_operators import CannotEvaluate, Names, composed, kind_name, look_up, type_mismatch
from countersign.text import patterns
from countersign.text.exact_json import PRECISION
from countersign.text.i18n import message

ARITHMETIC = DecimalContext(prec=PRECISION)
# Shared by all expressions, since making one takes as long as parsing an expression.
ENGINE = Context(default_timezone="utc", decimal_context=ARITHMETIC)


class Evaluator:
    """One evaluation of an expression against a set of names. Run it with `ARITHMETIC` as the decimal context."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._loop_variables: dict[str, Any] = {}
        self._groups: tuple[str | None, ...] | None = None  # of the latest match, for `$re_groups`

    def value(self, node: Any) -> Any:
        """Return the value of a node. Numbers are Decimals, and lists are tuples."""
        match node:
            case ast.SymbolExpression():
                return self._symbol(node)
            case ast.ArrayExpression():
                return tuple(map(self.value, node.value))
            case ast.SetExpression():
                return set(map(self.value, node.value))
            case ast.MappingExpression():
                return self._mapping(node)
            case ast.LiteralExpressionBase():
                return node.value
            case ast.GetAttributeExpression():
                return self._attribute(node)
            case ast.GetItemExpression():
                return self._item(node)
            case ast.GetSliceExpression():
                return self._slice(node)
            case ast.LogicExpression(type="and"):
                return bool(self.value(node.left) and self.value(node.right))
            case ast.LogicExpression(type="or"):
                return bool(self.value(node.left) or self.value(node.right))
            case ast.UnaryExpression(type="not"):
                return not self.value(node.right)
            case ast.UnaryExpression(type="uminus"):
                right = self.value(node.right)
                return -(right if isinstance(right, timedelta) else operators.number(right))
            case ast.FuzzyComparisonExpression():  # a subclass of the next
                return self._matches(node)
            case ast.ComparisonExpression():
                left, right = self._composed(node.left), self._composed(node.right)
                return operators.compare(node.type, left, right, dotted(node.left))
            case ast.ContainsExpression():
                member, container = self._composed(node.member), self._composed(node.container)
                return operators.contains(container, member, dotted(node.member))
            case ast.AddExpression() | ast.SubtractExpression():
                return operators.add_or_subtract(node.type, self.value(node.left), self.value(node.right))
            case ast.ArithmeticExpression():
                left = operators.number(self.value(node.left))
                return operators.arithmetic(node.type, left, operators.number(self.value(node.right)))
            case ast.BitwiseExpression():
                return operators.bitwise(node.type, self.value(node.left), self.value(node.right))
            case ast.CoalesceExpression():
                return self.value(node.right) if (left := self.value(node.left)) is None else left
            case ast.TernaryExpression():
                return self.value(node.case_true if self.value(node.condition) else node.case_false)
            case ast.ComprehensionExpression():
                return self._comprehension(node)
            case ast.FunctionCallExpression():
                return self._call(node)
        raise NotImplementedError(type(node).__name__)

    def _composed(self, node: Any) -> Any:
        return composed(self.value(node))

    def _symbol(self, node: Any) -> Any:
        if node.scope:
            return self._built_in(node)
        if node.name not in self._loop_variables:
            return _coerced(look_up(self._names, node.name))
        value = _coerced(self._loop_variables[node.name])
        if value is not None and not _has_type(value, node.result_type):  # which the parser inferred from the list
            raise type_mismatch()
        return value

    def _built_in(self, node: Any) -> Any:
        if is_clock(node) and isinstance(moment := self._names.get(MOMENT), Moment):
            now = moment.at.astimezone(UTC)
            return now if node.name == "now" else now.replace(hour=0, minute=0, second=0, microsecond=0)
        if node.name == "re_groups":
            return self._groups
        return look_up(ENGINE.builtins, node.name, f"${node.name}")

    def _mapping(self, node: Any) -> dict[Any, Any]:
        members = {}
        for key_node, member in node.value:
            if isinstance(key := self.value(key_node), Mapping | set):
                raise type_mismatch()
            members[key] = member  # of a repeated key, only the last value is evaluated
        return {key: self.value(member) for key, member in members.items()}

    def _attribute(self, node: Any) -> Any:
        owner = self.value(node.object)
        if isinstance(owner, Mapping):
            return look_up(owner, node.name, dotted(node))
        if owner is None and node.safe:
            return None
        try:
            return ENGINE.resolve_attribute(self._names, composed(owner), node.name)
        except errors.AttributeResolutionError:
            subject = f"`{name}`" if (name := dotted(node.object)) else message("a value")
            why = message(
                "{subject} is {kind}, which has no `{name}`", subject=subject, kind=kind_name(owner), name=node.name
            )
            raise CannotEvaluate(why) from None

    def _item(self, node: Any) -> Any:
        if (container := self._container(node)) is None:
            return None
        key = self.value(node.item)
        try:
            return _coerced(container[operators.index(key) if isinstance(container, bytes | str | tuple) else key])
        except LookupError:
            if node.safe:
                return None
            raise CannotEvaluate(message("an item that it looks up is missing")) from None

    def _slice(self, node: Any) -> Any:
        if (container := self._container(node)) is None:
            return None
        bounds = (self.value(bound) for bound in (node.start, node.stop))
        start, stop = (None if bound is None else operators.index(bound) for bound in bounds)
        return coerce_value(container[start:stop], verify_type=False)

    def _container(self, node: Any) -> Any:
        """Return the value before the brackets. It may be null only in the safe form, `&[`."""
        if (container := self.value(node.container)) is None and not node.safe:
            raise CannotEvaluate(message("data type mismatch (container is null)"))
        return container

    def _matches(self, node: Any) -> bool:
        """Apply =~, =~~, !~ or !~~. Null matches null, and nothing else."""
        if not isinstance(text := self._composed(node.left), str | None):
            raise type_mismatch()
        if isinstance(node.right, ast.StringExpression):
            pattern: patterns.Pattern | None = patterns.Pattern(node.right.value)  # compiled when it was parsed
        else:
            pattern = _compiled(self._composed(node.right))
        is_negated = node.type in ("ne_fzm", "ne_fzs")
        if text is None or pattern is None:
            return (text is None and pattern is None) != is_negated
        found = pattern.match(text) if node.type in ("eq_fzm", "ne_fzm") else pattern.search(text)
        if found:
            self._groups = found.captured
        return bool(found) != is_negated

    def _comprehension(self, node: Any) -> tuple[Any, ...]:
        if not DataType.from_value(items := self.value(node.iterable)).is_iterable:
            raise CannotEvaluate(message("data type mismatch (comprehension requires an iterable)"))
        outer, results = self._loop_variables, []
        for item in items:
            self._loop_variables = {node.variable: item, **outer}  # as in rule-engine, an outer variable wins
            if node.condition is None or self.value(node.condition):
                results.append(self.value(node.result))
        self._loop_variables = outer
        return tuple(results)

    def _call(self, node: Any) -> Any:
        if not callable(function := self.value(node.function)):
            raise CannotEvaluate(message("data type mismatch (not a callable value)"))
        arguments = [self._composed(argument) for argument in node.arguments]
        declared = getattr(node.function.result_type, "argument_types", ())
        if isinstance(declared, tuple):  # the parser has checked their number
            for position, (argument, its_type) in enumerate(zip(arguments, declared, strict=False), 1):
                if not _has_type(argument, its_type):
                    raise CannotEvaluate(message("data type mismatch (argument #{position})", position=position))
        try:
            result = function(*arguments)
        except errors.FunctionCallError:
            raise
        except Exception:
            raise CannotEvaluate(message("function call failed")) from None
        if not _has_type(result := _coerced(result), node.result_type):
            raise type_mismatch()
        return result


def _coerced(value: Any) -> Any:
    """Convert a Python value to the language's types. A time with no zone is taken as UTC."""
    value = coerce_value(value, verify_type=False)
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and value.tzinfo is None else value


def _has_type(value: Any, data_type: Any) -> bool:
    return data_type == DataType.UNDEFINED or bool(DataType.is_compatible(DataType.from_value(value), data_type))


def _compiled(source: Any) -> patterns.Pattern | None:
    if not isinstance(source, str | None):
        raise type_mismatch()
    try:
        return None if source is None else patterns.compile(source)
    except patterns.error:
        raise CannotEvaluate(message("invalid regular expression")) from None

"""Type-checks an expression against the names in its scope, to find what would go wrong on a real call."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from rule_engine import Context, DataType, ast, errors  # type: ignore[import-untyped]

from countersign.policy.expression_nodes import children, dotted
from countersign.policy.expressions import CannotEvaluate, syntax_tree
from countersign.policy.lint.static_types import (
    ANYTHING,
    LIST,
    NUMBER,
    OBJECT,
    TEXT,
    TRUTH,
    ListOf,
    StaticType,
    name_of_kind,
    plain,
)
from countersign.policy.strict_operators import kind_of
from countersign.settings.errors import suggestion
from countersign.text.i18n import Message, joined, message
from countersign.text.messages import reason_of

_ENGINE = Context()
_ENGINE_TYPES = {NUMBER: DataType.FLOAT, TEXT: DataType.STRING, TRUTH: DataType.BOOLEAN, LIST: DataType.ARRAY}
_KIND_OF_ENGINE_TYPE = {engine_type.name: kind for kind, engine_type in _ENGINE_TYPES.items()}
_MOST_LISTED = 12


class TypeChecker:
    """Infers an expression's static type (`shape`), and collects its `faults` by the name that each is about."""

    def __init__(self, expression: str, scope: StaticType) -> None:
        self.faults: dict[str, Message] = {}
        self.never_equal: set[Message] = set()  # the faults that make a test always false, and not fail
        self.shape = ANYTHING
        self._scope = scope
        try:
            self.shape = self._read(syntax_tree(expression), {})
        except CannotEvaluate as reason:
            self.faults[expression] = joined(
                [message("`{expression}` cannot be read.", expression=expression), reason_of(reason)]
            )

    def _read(self, node: Any, loop: Mapping[str, StaticType]) -> StaticType:
        match node:
            case ast.SymbolExpression() if not node.scope:
                return loop.get(node.name) or self._field(self._scope, node.name, node, "")
            case ast.GetAttributeExpression():
                return self._attribute(self._read(node.object, loop), node)
            case ast.GetItemExpression():
                container = self._read(node.container, loop)
                self._read(node.item, loop)
                if container.kind == OBJECT and isinstance(node.item, ast.StringExpression):
                    return self._field(container, node.item.value, node, dotted(node.container))
                return container.item
            case ast.ComprehensionExpression():
                loop = {**loop, node.variable: self._read(node.iterable, loop).item}
                if node.condition is not None:
                    self._read(node.condition, loop)
                return ListOf(self._read(node.result, loop))
            case ast.ContainsExpression():
                self._contains(node, loop)
                return plain(TRUTH)
            case ast.ComparisonExpression():
                self._compare(node, self._read(node.left, loop), self._read(node.right, loop))
                return plain(TRUTH)
            case ast.ArithmeticExpression() | ast.AddExpression() | ast.SubtractExpression():
                return self._arithmetic(node, self._read(node.left, loop), self._read(node.right, loop))
            case ast.FloatExpression() | ast.StringExpression() | ast.DatetimeExpression() | ast.TimedeltaExpression():
                return plain(kind_of(node.value) if node.value == node.value else None)
        for child in children(node):
            self._read(child, loop)
        is_certain = not isinstance(node, ast.TernaryExpression | ast.CoalesceExpression)
        return plain(_KIND_OF_ENGINE_TYPE.get(node.result_type.name)) if is_certain else ANYTHING

    def _field(self, owner: StaticType, name: str, node: Any, owner_name: str) -> StaticType:
        if name in owner.fields:
            return owner.fields[name]
        if owner.is_closed:
            fault = (
                message("`{owner_name}` has no `{name}`.", owner_name=owner_name, name=name)
                if owner_name
                else message("Unknown name `{name}`.", name=name)
            )
            advice = suggestion(name, owner.fields) or message(
                "The names here are: {fields}.", fields=_listed(list(owner.fields))
            )
            self._note(node, joined([fault, advice]))
        return ANYTHING

    def _attribute(self, owner: StaticType, node: Any) -> StaticType:
        if owner.kind == OBJECT:
            return self._field(owner, node.name, node, dotted(node.object))
        if owner.kind not in _ENGINE_TYPES:
            return ANYTHING
        try:
            result = _ENGINE.resolve_attribute_type(_ENGINE_TYPES[owner.kind], node.name)
        except errors.AttributeResolutionError:
            self._note(
                node.object,
                message(
                    "{subject} is {kind}, which has no `{node}`.",
                    subject=_called(node.object),
                    kind=name_of_kind(owner.kind),
                    node=node.name,
                ),
            )
            return ANYTHING
        return plain(_KIND_OF_ENGINE_TYPE.get(result.name))

    def _compare(self, node: Any, left: StaticType, right: StaticType) -> None:
        if isinstance(node, ast.FuzzyComparisonExpression):
            if left.kind not in (None, TEXT):
                self._note(
                    node.left,
                    message(
                        "{subject} is {kind}, and a pattern matches only text.",
                        subject=_called(node.left),
                        kind=name_of_kind(left.kind),
                    ),
                )
        else:
            self._alike((node.left, left), (node.right, right), exactly=node.type in ("eq", "ne"))

    def _contains(self, node: Any, loop: Mapping[str, StaticType]) -> None:
        member = (node.member, self._read(node.member, loop))
        if isinstance(node.container, ast.ArrayExpression | ast.SetExpression):
            for candidate in children(node.container):
                self._alike(member, (candidate, self._read(candidate, loop)), exactly=True)
            return
        container = self._read(node.container, loop)
        if container.kind == LIST:
            self._alike((node.container, container.item), member, exactly=True, of_items=True)
        elif container.kind in (NUMBER, TRUTH) or (container.kind == TEXT and member[1].kind not in (None, TEXT)):
            sought = name_of_kind(member[1].kind)
            self._note(
                node.container,
                message(
                    "{subject} is {kind}, so {sought} cannot be in it.",
                    subject=_called(node.container),
                    kind=name_of_kind(container.kind),
                    sought=sought,
                ),
            )

    def _alike(
        self, one: tuple[Any, StaticType], other: tuple[Any, StaticType], exactly: bool, of_items: bool = False
    ) -> None:
        if isinstance(one[0], ast.LiteralExpressionBase):
            one, other = other, one
        (node, its_type), (other_node, other_type) = one, other
        subject = message("Each item of {subject}", subject=_called(node)) if of_items else _called(node)
        if its_type.kind and other_type.kind and its_type.kind != other_type.kind:
            self._note(
                node,
                message(
                    "{subject} is {kind}, and cannot be compared with {other_kind}.",
                    subject=subject,
                    kind=name_of_kind(its_type.kind),
                    other_kind=name_of_kind(other_type.kind),
                ),
            )
        elif exactly and its_type.choices and isinstance(other_node, ast.StringExpression | ast.FloatExpression):
            value = other_node.value
            if value not in [Decimal(str(each)) if its_type.kind == NUMBER else each for each in its_type.choices]:
                choices = list(map(str, its_type.choices))
                advice = suggestion(str(value), choices) or message(
                    "It is one of: {choices}.", choices=_listed(choices)
                )
                fault = joined([message("{subject} is never `{value}`.", subject=subject, value=str(value)), advice])
                self.never_equal.add(self.faults.setdefault(f"{dotted(node)} == {value}", fault))

    def _arithmetic(self, node: Any, left: StaticType, right: StaticType) -> StaticType:
        may_join_text = isinstance(node, ast.AddExpression) and NUMBER not in (left.kind, right.kind)
        for side, its_type in ((node.left, left), (node.right, right)):
            if its_type.kind in (TRUTH, LIST, OBJECT) or (its_type.kind == TEXT and not may_join_text):
                self._note(
                    side,
                    message(
                        "{subject} is {kind}, and arithmetic needs a number.",
                        subject=_called(side),
                        kind=name_of_kind(its_type.kind),
                    ),
                )
                return ANYTHING
        kinds = {left.kind, right.kind}
        return plain(NUMBER if NUMBER in kinds else TEXT if TEXT in kinds else None)

    def _note(self, node: Any, diagnosis: Message) -> None:
        self.faults.setdefault(dotted(node) or str(diagnosis), diagnosis)


def _called(node: Any) -> str | Message:
    return f"`{name}`" if (name := dotted(node)) else message("A value")


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_LISTED] + ["…"] * (len(names) > _MOST_LISTED))

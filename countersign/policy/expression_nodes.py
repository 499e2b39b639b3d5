"""Walking the syntax tree of a parsed expression, for which rule-engine has no API."""

import json
from collections.abc import Iterator
from typing import Any

from rule_engine import ast  # type: ignore[import-untyped]

_PARTS = (
    *("left", "right", "member", "container", "object", "item", "start", "stop", "function", "arguments", "value"),
    *("iterable", "condition", "result", "case_true", "case_false"),
)


def children(node: Any) -> Iterator[Any]:
    for name in _PARTS:
        if (part := getattr(node, name, None)) is not None:
            yield from _nodes_in(part)


def _nodes_in(part: Any) -> Iterator[Any]:
    if isinstance(part, ast.ExpressionBase):
        yield part
    elif isinstance(part, tuple | list | set):
        for member in part:
            yield from _nodes_in(member)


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

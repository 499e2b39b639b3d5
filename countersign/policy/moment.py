"""The time at which a call is judged. Expressions read it as `$now`, `$today` and `during.NAME`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rule_engine import ast  # type: ignore[import-untyped]

from countersign.policy.expression_nodes import dotted

DURING = "during"
MOMENT = "(the moment of judging)"  # its key among the names; not an identifier, so no expression can read it directly


@dataclass(frozen=True)
class Moment:
    at: datetime
    during: Mapping[str, bool] = field(default_factory=dict)  # by period and calendar


def period_in(node: Any) -> str | None:
    """Return `freeze` for a node that is `during.freeze` or `during["freeze"]`, and None for any other."""
    if isinstance(node, ast.GetAttributeExpression) and dotted(node.object) == DURING:
        return str(node.name)
    if isinstance(node, ast.GetItemExpression) and dotted(node) and dotted(node.container) == DURING:
        return str(node.item.value)
    return None


def is_clock(node: Any) -> bool:
    return isinstance(node, ast.SymbolExpression) and bool(node.scope) and node.name in ("now", "today")

"""The moment of judging: all that an expression can know of the time, as `$now`, `$today` and `during.NAME`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from rule_engine import ast  # type: ignore[import-untyped]

from countersign.policy.expression_nodes import children, dotted

DURING = "during"
MOMENT = "(the moment of judging)"  # among the names, where no expression can spell it


@dataclass(frozen=True)
class Moment:
    at: datetime
    during: Mapping[str, bool] = field(default_factory=dict)  # by period and calendar


def period_in(node: Any) -> str | None:
    """`freeze`, for a node that is `during.freeze` or `during["freeze"]`."""
    if isinstance(node, ast.GetAttributeExpression) and dotted(node.object) == DURING:
        return str(node.name)
    if isinstance(node, ast.GetItemExpression) and dotted(node) and dotted(node.container) == DURING:
        return str(node.item.value)
    return None


def is_clock(node: Any) -> bool:
    return isinstance(node, ast.SymbolExpression) and bool(node.scope) and node.name in ("now", "today")


def bind_to_moment(node: Any) -> None:
    """Make a parsed rule take the time from its names, where rule-engine would ask the machine."""
    if is_clock(node):
        node.evaluate = partial(_clock, node.name, node.evaluate)
    for child in children(node):
        bind_to_moment(child)


def _clock(name: str, otherwise: Callable[[Any], Any], names: Mapping[str, Any]) -> Any:
    if not isinstance(moment := names.get(MOMENT), Moment):
        return otherwise(names)
    now = moment.at.astimezone(UTC)
    return now if name == "now" else now.replace(hour=0, minute=0, second=0, microsecond=0)

"""`attachments.count`: how many files the requester had put in the conversation when the call was made.

`attachments` is not itself a name, so whatever else is called that keeps its meaning.
"""

from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

from countersign.policy.expression_nodes import children, dotted

ATTACHMENTS = "attachments"
COUNT = f"{ATTACHMENTS}.count"
_KEY = "(the number of attachments)"  # among the names, where no expression can spell it


def unless_taken(count: int, *own_names: Collection[str]) -> int | None:
    """None where a tool has an argument or a fact of that name, even one that this call leaves out."""
    return None if any(ATTACHMENTS in names for names in own_names) else count


def attachment_names(count: int | None) -> dict[str, int]:
    """What to add to an expression's names."""
    return {} if count is None else {_KEY: count}


def is_count(node: Any) -> bool:
    return dotted(node) in (COUNT, f'{ATTACHMENTS}["count"]')


def is_a_count(value: object) -> bool:
    return type(value) is int and value >= 0


def bind_to_attachments(node: Any) -> None:
    if is_count(node):
        node.evaluate = partial(_count, node.evaluate)
    for child in children(node):
        bind_to_attachments(child)


def _count(otherwise: Callable[[Any], Any], names: Mapping[str, Any]) -> Any:
    return Decimal(names[_KEY]) if _KEY in names and ATTACHMENTS not in names else otherwise(names)

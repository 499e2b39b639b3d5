"""Stores a conversation's messages, in the checkpoint and in the journal, with whole numbers of any size."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

MSGPACK_INTEGERS = range(-(2**63), 2**64)
WITH_LONG_INTEGERS = "long-integers:"  # stored, before LangGraph's own name for the format


class Serializer(SerializerProtocol):
    """LangGraph's own format. An integer that msgpack cannot hold is stored as a decimal, which JSON never yields."""

    def __init__(self) -> None:
        self._plain = JsonPlusSerializer()

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return self._plain.dumps_typed(obj)
        except TypeError:
            format, data = self._plain.dumps_typed(_map_leaves(obj, _as_decimal))
            return WITH_LONG_INTEGERS + format, data

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        format, stored = data
        value = self._plain.loads_typed((format.removeprefix(WITH_LONG_INTEGERS), stored))
        return _map_leaves(value, _as_integer) if format.startswith(WITH_LONG_INTEGERS) else value


SERIALIZER = Serializer()


def _as_decimal(value: object) -> object:
    return Decimal(value) if type(value) is int and value not in MSGPACK_INTEGERS else value


def _as_integer(value: object) -> object:
    is_ours = isinstance(value, Decimal) and value.as_tuple().exponent == 0 and int(value) not in MSGPACK_INTEGERS
    return int(value) if isinstance(value, Decimal) and is_ours else value


def _map_leaves(value: Any, change: Callable[[object], object]) -> Any:
    """A copy of a channel's value, with `change` applied to each plain value in it."""
    match value:
        case dict():
            return {key: _map_leaves(member, change) for key, member in value.items()}
        case list() | tuple():
            return [_map_leaves(member, change) for member in value]
        case BaseMessage():
            return value.model_copy(update=_map_leaves(dict(value), change))
        case Send():
            return Send(value.node, _map_leaves(value.arg, change))
    return change(value)

"""Passes JSON on as it was written, so that the server judges the caller's own numbers and keys.

`json.loads` would round 12345678901234567.89 and drop one of two equal keys. The server refuses both by name.
"""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Numeral:
    text: str


@dataclass(frozen=True)
class Repeated:
    """The two values of a key that an object has twice."""

    first: Any
    second: Any


def loads(text: str | bytes) -> Any:
    """Raises `ValueError` or `RecursionError`."""
    return json.loads(text, parse_int=Numeral, parse_float=Numeral, parse_constant=Numeral, object_pairs_hook=_members)


def dumps(value: Any) -> str:
    """JSON for plain data, and for what `loads` returns. Raises as `json.dumps` does."""
    if isinstance(value, Numeral):
        return value.text
    if isinstance(value, dict):
        return "{" + ", ".join(_member(key, member) for key, member in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(dumps, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _member(key: Any, value: Any) -> str:
    if isinstance(value, Repeated):
        return f"{_member(key, value.first)}, {_member(key, value.second)}"
    # `json` has its own rules for a key that is not text.
    name = json.dumps({key: 0}, ensure_ascii=False).removeprefix("{").removesuffix(": 0}")
    return f"{name}: {dumps(value)}"


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        members[key] = Repeated(members[key], value) if key in members else value
    return members

"""Parses JSON and numbers without silently changing any value. All incoming arguments are read through this module.

A float stands for the decimal that it prints as, which is what conditions, cards and tools all get. So 19.99 and
0.30000000000000004 are plain floats. A value that would not survive a round trip is marked as `LongNumber` or
`Repeated`, and `countersign.policy.arguments.validate` refuses the marked argument by name.
"""

import json
import math
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any, Self

LONGEST_INTEGER = 310  # characters. Python refuses to convert a few thousand, and takes quadratic time
PRECISION = 1000  # digits in the arithmetic of conditions: enough for the exact sum of any two arguments
COARSE = 2.0**46  # about 7e13. From here up, neighbouring floats are more than 0.01 apart


class LongNumber(float):
    """A number that no float prints as, such as 12345678901234567.89 or 1e400.

    `repr` and `str` give all its digits, so conditions and totals use its exact value. `json.dumps` rounds it.
    """

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text


class Repeated(float):
    """Stands in for the value of a duplicate key. It is NaN, so no condition can be decided by it."""


class Rounded(float):
    """A number that another library may have rounded. It is NaN to conditions, and is shown and pinned as `~1e+16`."""

    near: float

    def __new__(cls, near: float) -> Self:
        number = super().__new__(cls, "nan")
        number.near = near
        return number


def read_json(text: str | bytes) -> Any:
    """Like `json.loads`, but marks long numbers and repeated keys. Raises `ValueError` or `RecursionError`."""
    return json.loads(text, parse_int=read_number, parse_float=read_number, object_pairs_hook=_members)


def read_number(text: str) -> float:
    """The int or float that a numeral stands for, or a `LongNumber` if there is none."""
    if len(text) <= LONGEST_INTEGER and text.lstrip("+-").isdecimal():
        return int(text)
    number = float(text)
    try:
        return number if Decimal(repr(number)) == Decimal(text) else LongNumber(text)
    except InvalidOperation:  # its exponent is out of range even for a decimal
        return LongNumber(text)


def may_be_rounded(number: float) -> bool:
    """Whether a float that another library parsed is so large that it may have lost a hundredth or more."""
    return type(number) is float and math.isfinite(number) and abs(number) >= COARSE


def map_numbers(value: Any, change: Callable[[float], Any]) -> Any:
    """A copy of JSON-like data, with `change` applied to each number in it."""
    if isinstance(value, dict):
        return {key: map_numbers(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [map_numbers(member, change) for member in value]
    return change(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def spelled_out(value: Any) -> Any:
    """Return a copy to store or show, in which each number that JSON would change is replaced by text.

    A quotient that never ends, such as 1 / 3, is given as its nearest float.
    """

    def spell(number: float) -> float | str:
        if isinstance(number, Rounded):
            return f"~{number.near!r}"
        if isinstance(number, LongNumber):
            return float(number) if len(number.text) >= PRECISION and math.isfinite(number) else number.text
        return repr(number) if isinstance(number, float) and not math.isfinite(number) else number

    return map_numbers(value, spell)


def is_same(one: object, other: object) -> bool:
    """Whether two values are written alike as JSON, in any order of keys. To Python, true and 1 are equal."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        members[key] = Repeated("nan") if key in members else value
    return members

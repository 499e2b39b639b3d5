"""The operators of the expression language, as functions of values.

They are strict: a type mismatch or a missing name raises `CannotEvaluate`, where rule-engine's would be false.
"""

import operator
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from rule_engine.types import is_integer_number, is_natural_number, is_numeric  # type: ignore[import-untyped]

from countersign.settings.errors import suggestion
from countersign.text.i18n import Message, joined, message

Names = Mapping[str, Any]
_KINDS: list[tuple[Any, Message]] = [
    (type(None), message("null")),
    (bool, message("true or false")),
    (Decimal | int | float, message("a number")),
    (str, message("text")),
    (tuple | list | set, message("a list")),
    (Mapping, message("an object")),
    (datetime, message("a date")),
    (timedelta, message("a duration")),
]
KIND_NAMES = {str(name): name for _, name in _KINDS}  # by what `kind_of` returns
# By rule-engine's names for the operators.
_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "pow": operator.pow,
    "tdiv": operator.truediv,
    "fdiv": operator.floordiv,
    "mod": operator.mod,
    "bwand": operator.and_,
    "bwor": operator.or_,
    "bwxor": operator.xor,
    "bwlsh": operator.lshift,
    "bwrsh": operator.rshift,
}


class CannotEvaluate(Exception):
    """An expression has no value for this call. The reason is shown on cards, so it holds names and never values."""

    def __init__(self, reason: Message | str, cause: Message | str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.cause = cause or reason  # the reason without any words quoted from a tool's error


def kind_name(value: Any) -> Message:
    """Name a value's type, such as "a number". Raises for NaN, and for a type that policies cannot use."""
    if isinstance(value, Decimal) and value.is_nan():
        raise CannotEvaluate(message("a value is not a number (NaN)"))
    for types, kind in _KINDS:
        if isinstance(value, types):
            return kind
    raise CannotEvaluate(message("a value is of a kind that a policy cannot use"))


def kind_of(value: Any) -> str:
    """Return `kind_name` in English."""
    return str(kind_name(value))


def look_up(names: Names, name: str, shown_as: str | None = None) -> Any:
    """Return the value of a name. Raises if the name is missing, is NaN, or is a fact that could not be fetched."""
    if name not in names:
        if advice := suggestion(name, map(str, names)):
            raise CannotEvaluate(joined([message("`{key}` is missing.", key=shown_as or name), advice]))
        raise CannotEvaluate(message("`{name}` is missing", name=shown_as or name))
    value = names[name]
    if isinstance(value, CannotEvaluate):
        raise value.with_traceback(None)
    if isinstance(value, float | Decimal) and value != value:
        raise CannotEvaluate(message("`{name}` is not a number (NaN)", name=shown_as or name))
    return value


def composed(value: Any) -> Any:
    """Return a value with its text in Unicode NFC. A Mac writes 서울 as five letters, not two; both must be equal."""
    if isinstance(value, str):
        return normalize("NFC", value)
    if isinstance(value, Mapping):
        return {composed(key): composed(member) for key, member in value.items()}
    return type(value)(map(composed, value)) if isinstance(value, tuple | list | set) else value


def compare(operation: str, left: Any, right: Any, name: str) -> bool:
    """Apply ==, !=, <, <=, > or >=. `name` is that of the left operand, if it has one, for the error message."""
    if operation in ("eq", "ne"):
        return _equal(left, right, name) == (operation == "eq")
    if kind_name(left) is not kind_name(right) or left is None:
        raise _not_comparable(left, right, name)
    return bool(_FUNCTIONS[operation](left, right))


def contains(container: Any, member: Any, name: str) -> bool:
    """Apply `in`. `name` is that of the member, if it has one, for the error message."""
    if isinstance(container, str) and isinstance(member, str):
        return member in container
    kind = kind_name(member)
    if not isinstance(container, tuple | set | Mapping):
        raise CannotEvaluate(
            message("cannot look for {member} in {container}", member=kind, container=kind_name(container))
        )
    same_kind_first = sorted(container, key=lambda candidate: kind_name(candidate) is not kind)
    return any(_equal(member, candidate, name) for candidate in same_kind_first)


def add_or_subtract(operation: str, left: Any, right: Any) -> Any:
    """Apply + or - to numbers, dates and durations, or + to texts and bytes."""
    is_sum = operation == "add"
    if isinstance(left, datetime):
        fits = isinstance(right, timedelta) or (isinstance(right, datetime) and not is_sum)
    elif isinstance(left, timedelta):
        fits = isinstance(right, timedelta) or (isinstance(right, datetime) and is_sum)
    elif is_sum and isinstance(left, str | bytes):
        fits = isinstance(right, str if isinstance(left, str) else bytes)
    else:
        fits = is_numeric(number(left)) and is_numeric(number(right))
    if not fits:
        raise type_mismatch()
    return _FUNCTIONS[operation](left, right)


def arithmetic(operation: str, left: Any, right: Any) -> Any:
    """Apply *, /, //, % or ** to two numbers."""
    try:
        return _FUNCTIONS[operation](left, right)
    except ZeroDivisionError:
        raise CannotEvaluate(message("arithmetic error: division by zero")) from None
    except ArithmeticError:
        raise CannotEvaluate(message("arithmetic error")) from None


def bitwise(operation: str, left: Any, right: Any) -> Any:
    """Apply &, |, ^, << or >> to two natural numbers, or one of the first three to two sets."""
    if isinstance(left, set) and isinstance(right, set):
        return _FUNCTIONS[operation](left, right)
    if not (is_natural_number(left) and is_natural_number(right)):
        raise CannotEvaluate(message("data type mismatch (not a natural number)"))
    return Decimal(_FUNCTIONS[operation](int(left), int(right)))


def number(value: Any) -> Any:
    """Return the value, or raise if it is not a number."""
    if not is_numeric(value):
        raise CannotEvaluate(message("data type mismatch (not a numeric value)"))
    return value


def index(value: Any) -> int:
    """Return the value as an int, or raise if it is not a whole number."""
    if not is_integer_number(value):
        raise CannotEvaluate(message("data type mismatch (not an integer number)"))
    return int(value)


def type_mismatch() -> CannotEvaluate:
    return CannotEvaluate(message("data type mismatch"))


def _equal(left: Any, right: Any, name: str) -> bool:
    if kind_name(left) is not kind_name(right):
        if left is None or right is None:
            return False
        raise _not_comparable(left, right, name)
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(_equal(a, b, name) for a, b in zip(left, right, strict=True))
    if isinstance(left, Mapping):
        return left.keys() == right.keys() and all(_equal(left[key], right[key], name) for key in left)
    if isinstance(left, tuple | set):
        return set(left) == set(right)
    return bool(left == right)


def _not_comparable(left: Any, right: Any, name: str) -> CannotEvaluate:
    kind, other = kind_name(left), kind_name(right)
    if name:
        return CannotEvaluate(
            message("`{name}` is {kind}, and cannot be compared with {other}", name=name, kind=kind, other=other)
        )
    return CannotEvaluate(message("{kind} cannot be compared with {other}", kind=kind, other=other))

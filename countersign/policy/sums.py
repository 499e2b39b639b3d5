"""The arithmetic of totals: exact decimal sums that no value can lower, and their bounds when data is missing."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal, InvalidOperation
from typing import Any

from countersign.policy.expressions import CannotEvaluate
from countersign.text.exact_json import read_number
from countersign.text.i18n import Message, message

COUNT = "count"
MOST_DIGITS = 400  # on each side of the decimal point. Every float fits
UNBOUNDED = Decimal(10) ** (2 * MOST_DIGITS)  # above any real sum
EXACT = Context(prec=4 * MOST_DIGITS)  # Python's own context rounds to 28 digits
_NUMERAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_ZERO = Decimal()


@dataclass(frozen=True)
class Sum:
    """What some calls add up to. Each figure is named after an argument or a fact."""

    count: int = 0
    numbers: Mapping[str, Decimal] = field(default_factory=dict)
    unsummed: Mapping[str, int] = field(default_factory=dict)  # how many of a figure's values were not numbers

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Sum":
        """The sum of one call with these values. A list adds each of its members."""
        numbers, unsummed = dict.fromkeys(values, _ZERO), Counter[str]()
        for name, value in values.items():
            for amount in map(amount_of, _members(value)):
                if amount is None:
                    unsummed[name] += 1
                else:
                    numbers[name] = EXACT.add(numbers[name], amount)
        return cls(1, numbers, dict(unsummed))

    def __add__(self, other: "Sum") -> "Sum":
        numbers = {name: EXACT.add(self[name], other[name]) for name in {**self.numbers, **other.numbers}}
        unsummed = Counter(self.unsummed)
        unsummed.update(other.unsummed)
        return Sum(self.count + other.count, numbers, {name: count for name, count in unsummed.items() if count})

    def __neg__(self) -> "Sum":
        numbers = {name: number.copy_negate() for name, number in self.numbers.items()}
        return Sum(-self.count, numbers, {name: -count for name, count in self.unsummed.items()})

    def __getitem__(self, figure: str) -> Decimal:
        return Decimal(self.count) if figure == COUNT else self.numbers.get(figure, _ZERO)


@dataclass(frozen=True)
class Standing:
    """The value of one total under one key, including the call being evaluated."""

    name: str
    summed: Collection[str]  # its figures, beside `count`
    known: Sum
    unplaced: Sum = Sum()  # calls that ran with no known key, and so may belong here
    given: Mapping[str, Any] = field(default_factory=dict)  # figures that a test sets, or that are known to be missing

    def figures(self) -> dict[str, Any]:
        """What an expression sees. A figure with a value that could not be summed is a `CannotEvaluate`."""
        figures: dict[str, Any] = {figure: _plain(self.known[figure]) for figure in (*self.summed, COUNT)}
        figures |= {figure: CannotEvaluate(self._why_unsummed(figure)) for figure in self.known.unsummed}
        return {**figures, **self.given}

    def doubts(self) -> list[Message]:
        """Return the reasons why the true total may be higher than the known one."""
        doubts = [self._why_unsummed(figure) for figure in self.known.unsummed]
        if count := self.unplaced.count:
            name = self.name
            doubts += [
                message("`{name}` may be higher: calls ran that could be anybody's ({count})", name=name, count=count)
            ]
        return doubts

    def nearest_to(self, wanted: Decimal) -> dict[str, Any]:
        """Return the figures, each clamped from `wanted` into the range that its true value could have."""
        most = self.known + self.unplaced
        figures = {
            figure: min(max(wanted, self.known[figure]), UNBOUNDED if figure in most.unsummed else most[figure])
            for figure in (COUNT, *self.summed)
        }
        return figures | {figure: it for figure, it in self.given.items() if not isinstance(it, CannotEvaluate)}

    def _why_unsummed(self, figure: str) -> Message:
        return message("`{name}.{figure}` cannot be summed: a call has no number for it", name=self.name, figure=figure)


def highest(standings: Sequence[Standing]) -> Standing:
    """Return the highest value of each figure across the keys that a batch call counts under."""
    first, sums = standings[0], [standing.known for standing in standings]
    numbers = {figure: max(each[figure] for each in sums) for figure in first.summed}
    unsummed = {figure: count for each in sums for figure, count in each.unsummed.items()}
    return replace(first, known=Sum(max(each.count for each in sums), numbers, unsummed))


def amount_of(value: Any) -> Decimal | None:
    """What a value adds to a sum, or None if it cannot be summed. A negative number adds nothing."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal | str):
        return None
    if isinstance(value, str) and not _NUMERAL.fullmatch(value):
        return None
    try:
        number = Decimal(repr(value) if isinstance(value, float) else value)
    except InvalidOperation:  # its exponent is out of range
        return None
    if not number.is_finite() or number.adjusted() >= MOST_DIGITS or int(number.as_tuple().exponent) < -MOST_DIGITS:
        return None
    return number if number > 0 else _ZERO


def _members(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for member in value:
            yield from _members(member)
    else:
        yield value


def _plain(number: Decimal) -> float:
    return int(number) if number == number.to_integral_value() else read_number(str(number))

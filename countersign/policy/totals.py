"""Totals: which calls count together, and what they come to. The ledger and `replay` each supply the earlier calls."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from hashlib import sha256
from typing import Any

from countersign.policy.expressions import CannotEvaluate, evaluate, names_in
from countersign.policy.model.policy import Fact, Policy, ToolRules
from countersign.text.i18n import say
from countersign.text.loose import loosely

# The keys that are no digest of a value of `per`.
EVERYONE = "everyone"  # the total has no `per`
UNPLACED = "unplaced"  # its `per` has no value for this call, which may so belong with any other
ERASED = "erased"  # a purge took the call's arguments before it was counted


@dataclass(frozen=True)
class Sum:
    count: int = 0
    numbers: Mapping[str, Decimal] = field(default_factory=dict)  # by argument

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Sum":
        """In decimals, so that 0.1 and 0.2 are not over a limit of 0.3."""
        return cls(1, {name: Decimal(str(value)) for name, value in arguments.items() if type(value) in (int, float)})

    def __add__(self, other: "Sum") -> "Sum":
        names = {**self.numbers, **other.numbers}
        numbers = {name: self.numbers.get(name, Decimal()) + other.numbers.get(name, Decimal()) for name in names}
        return Sum(self.count + other.count, numbers)

    def __neg__(self) -> "Sum":
        return Sum(-self.count, {name: -number for name, number in self.numbers.items()})


@dataclass(frozen=True)
class Entry:
    """What one call adds to a total, and to whose."""

    key: str
    adds: Sum


@dataclass(frozen=True)
class Basis:
    """How one tool's calls are counted in a total."""

    digest: str  # it changes with whatever could change a call's entry
    tool: str
    per: str | None
    span: timedelta

    def key(self, names: Mapping[str, Any]) -> str:
        """Raises `CannotEvaluate`."""
        if self.per is None:
            return EVERYONE
        if (value := evaluate(self.per, names)) is None:
            raise CannotEvaluate(say("`{per}` has no value", per=self.per))
        return _digest(loosely(value))

    def entry(self, arguments: Mapping[str, Any], names: Mapping[str, Any]) -> Entry:
        adds = Sum.of(arguments)
        try:
            return Entry(self.key(names), adds)
        except CannotEvaluate:  # it may raise anybody's total, and must lower nobody's
            return Entry(UNPLACED, Sum(1, {name: max(number, Decimal()) for name, number in adds.numbers.items()}))


@dataclass(frozen=True)
class Earlier:
    """The other calls that one total counts beside a call."""

    same: Sum = Sum()
    unplaced: Sum = Sum()
    secret: Collection[str] = ()  # the arguments that it has no sum of
    imagined: Mapping[str, Any] = field(default_factory=dict)  # figures that a test puts in place of the real ones

    def figures(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """What a condition sees: the most that the total can be, this call included."""
        whole = self.same + self.unplaced + Sum.of(arguments)
        sums = {name: _plain(number) for name, number in whole.numbers.items() if name not in self.secret}
        return {**sums, "count": whole.count, **self.imagined}

    def doubt(self, name: str) -> str:
        count = self.unplaced.count
        return say(
            "`{name}` may be too high: it includes calls that could be anybody's ({count})", name=name, count=count
        )


Totals = Mapping[str, Earlier | CannotEvaluate]  # by name


def basis_of(policy: Policy, tool: str, name: str) -> Basis:
    total = policy.totals_for(tool)[name]
    facts = facts_behind(policy.rules_for(tool), total.per or "")
    meaning = [total.per, {called: fact.model_dump(exclude_defaults=True) for called, fact in facts.items()}]
    return Basis(_digest([tool, total.hours, meaning]), tool, total.per, timedelta(hours=total.hours))


def facts_behind(rules: ToolRules, per: str) -> dict[str, Fact]:
    """Those that `per` reads, directly or through others, in their order."""
    needed = set(names_in(per))
    for name, fact in reversed(rules.facts.items()):
        if name in needed:
            needed.update(*map(names_in, [fact.expr or "", *fact.args.values(), *fact.texts.values()]))
    return {name: fact for name, fact in rules.facts.items() if name in needed}


def bases_of(policy: Policy, tool: str, name: str) -> list[Basis]:
    """One for each tool that this total of `tool` counts."""
    return [basis_of(policy, counted, name) for counted in policy.totals_for(tool)[name].tools]


def own_bases(policy: Policy, tool: str) -> set[Basis]:
    """Those under which a call of this tool has an entry."""
    return {basis_of(policy, tool, name) for name in policy.totals_for(tool)}


def all_bases(policy: Policy) -> set[Basis]:
    declared = [(tool, name) for tool, rules in policy.tools.items() for name in rules.totals]
    return {basis for tool, name in declared for basis in bases_of(policy, tool, name)}


def keys_of(policy: Policy, tool: str, names: Mapping[str, Any]) -> dict[str, str | CannotEvaluate]:
    """Under which key each total counts a call, or why there is no telling."""
    keys: dict[str, str | CannotEvaluate] = {}
    for name in policy.totals_for(tool):
        try:
            keys[name] = basis_of(policy, tool, name).key(names)
        except CannotEvaluate as reason:
            keys[name] = reason
    return keys


def secrets_of(policy: Policy, tool: str, name: str) -> set[str]:
    return {secret for counted in policy.totals_for(tool)[name].tools for secret in policy.rules_for(counted).secret}


def earlier_of(policy: Policy, tool: str, name: str, key: str, sums: Mapping[str, Sum]) -> Earlier | CannotEvaluate:
    """`sums` are those of the other calls in the total's window, by key."""
    if erased := sums.get(ERASED, Sum()).count:
        return CannotEvaluate(say("a purge erased calls that `{name}` would count ({count})", name=name, count=erased))
    return Earlier(sums.get(key, Sum()), sums.get(UNPLACED, Sum()), secrets_of(policy, tool, name))


def imagined_totals(
    policy: Policy, tool: str, names: Mapping[str, Any], given: Mapping[str, Any], earlier: Sum
) -> Totals:
    """For a test or `explain`, which read no database. A total whose figures are given needs no value of `per`."""
    return {
        name: key
        if isinstance(key, CannotEvaluate) and name not in given
        else Earlier(earlier, secret=secrets_of(policy, tool, name), imagined=given.get(name, {}))
        for name, key in keys_of(policy, tool, names).items()
    }


def _plain(number: Decimal) -> float:
    return int(number) if number.is_finite() and number == number.to_integral_value() else float(number)


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]

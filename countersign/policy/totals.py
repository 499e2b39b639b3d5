"""Totals: which calls count together, and what each adds. The ledger and `replay` each supply the earlier calls."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from hashlib import sha256
from typing import Any

from rule_engine import ast  # type: ignore[import-untyped]

from countersign.policy.expressions import CannotEvaluate, evaluate, names_in, syntax_tree
from countersign.policy.model.policy import Policy
from countersign.policy.model.tools import Fact, ToolRules, Total
from countersign.policy.sums import COUNT, Standing, Sum
from countersign.text.i18n import message
from countersign.text.loose import loosely

LAST_24H = "last_24h"  # the built-in total
MOST_KEYS = 200  # of one call in one total. Each takes a lock

# Special keys. Every other key is a hash of a value of `per`.
EVERYONE = "everyone"  # the total has no `per`
UNPLACED = "unplaced"  # its `per` has no value for this call
ERASED = "erased"  # a purge took the call's arguments

Entry = Mapping[str, Sum]  # what one call adds to a total, by key
Values = Mapping[str, Any]  # a call's arguments and facts
Sums = Mapping[tuple[str, bool], Sum]  # of the other calls in a window, by key and by whether they still wait


class Purged(CannotEvaluate):
    """A total cannot be counted, because a purge has erased calls in its window."""


@dataclass(frozen=True)
class Basis:
    """How one tool's calls are counted in a total."""

    digest: str  # it changes with whatever could change a call's entry
    tool: str
    per: str | None
    span: timedelta
    summed: tuple[str, ...]  # the arguments and facts whose sums the policy reads

    def keys(self, names: Mapping[str, Any]) -> list[str]:
        """The call's key, or one for each item of a batch. Raises `CannotEvaluate`."""
        if self.per is None:
            return [EVERYONE]
        value = evaluate(self.per, names)
        is_batch = isinstance(value, list) and not isinstance(syntax_tree(self.per), ast.ArrayExpression)
        items = value if is_batch else [value]
        if not items or None in items:
            raise CannotEvaluate(message("`{per}` has no value", per=self.per))
        keys = [_digest(loosely(item)) for item in items]
        if len(set(keys)) > MOST_KEYS:
            raise CannotEvaluate(message("`{per}` has over {count} different values", per=self.per, count=MOST_KEYS))
        return keys

    def shares(self, keys: Sequence[str], values: Values) -> Entry:
        """Return what a call adds under each key.

        A list with one item for each key is split among the keys. Any other value counts in full under each.
        """
        summed = {name: values.get(name) for name in self.summed}
        dealt = {name: it for name, it in summed.items() if isinstance(it, list) and len(it) == len(keys)}
        whole = Sum.of({name: value for name, value in summed.items() if name not in dealt})
        shares = dict.fromkeys(keys, replace(whole, count=0))
        for index, key in enumerate(keys):
            shares[key] += Sum.of({name: items[index] for name, items in dealt.items()})
        return shares

    def entry(self, values: Values, names: Mapping[str, Any]) -> Entry:
        try:
            return self.shares(self.keys(names), values)
        except CannotEvaluate:
            return self.shares([UNPLACED], values)


@dataclass(frozen=True)
class RunningTotal:
    """One total as a call finds it: the call's keys, and the other calls under each."""

    name: str
    basis: Basis
    keys: Sequence[str]
    others: Mapping[str, Sum]
    unplaced: Sum = field(default_factory=Sum)  # calls that ran with no known key
    imagined: Mapping[str, Any] = field(default_factory=dict)  # figures that a test puts in place of the real ones

    def standings(self, values: Values) -> list[Standing]:
        """The total under each of the call's keys, with the call added."""
        failed_facts = {name: it for name in self.basis.summed if isinstance(it := values.get(name), CannotEvaluate)}
        given = {**failed_facts, **self.imagined}
        return [
            Standing(self.name, self.basis.summed, self.others[key] + share, self.unplaced, given)
            for key, share in self.basis.shares(self.keys, values).items()
        ]


Totals = Mapping[str, RunningTotal | CannotEvaluate]  # by name


def totals_of(policy: Policy, tool: str) -> Mapping[str, Total]:
    """The totals that count a tool's calls: the policy's own, and `last_24h` if anything reads it."""
    if LAST_24H not in policy.names_read(tool):
        return policy.totals_for(tool)
    return {**policy.totals_for(tool), LAST_24H: Total.model_construct(per="requester.id", hours=24.0, tools=[tool])}


def basis_of(policy: Policy, tool: str, name: str) -> Basis:
    total, rules = totals_of(policy, tool)[name], policy.rules_for(tool)
    read = {figure for each in total.tools for figure in policy.names_read(each).get(name, ())}
    summed = tuple(sorted(read - {COUNT} - secrets_of(policy, tool, name)))
    facts = facts_behind(rules, total.per, summed)
    meaning = [total.per, {called: fact.model_dump(exclude_defaults=True) for called, fact in facts.items()}]
    return Basis(_digest([tool, total.hours, meaning, summed]), tool, total.per, timedelta(hours=total.hours), summed)


def facts_behind(rules: ToolRules, per: str | None, summed: Collection[str]) -> dict[str, Fact]:
    """Return the facts that a total sums or that its `per` reads, directly or indirectly, in their defined order."""
    needed = {*names_in(per or ""), *summed}
    for name, fact in reversed(rules.facts.items()):
        if name in needed:
            needed.update(*map(names_in, [fact.expr or "", *fact.args.values(), *fact.texts.values()]))
    return {name: fact for name, fact in rules.facts.items() if name in needed}


def bases_of(policy: Policy, tool: str, name: str) -> list[Basis]:
    """One basis for each tool that this total of `tool` counts."""
    return [basis_of(policy, counted, name) for counted in totals_of(policy, tool)[name].tools]


def own_bases(policy: Policy, tool: str) -> set[Basis]:
    """The bases under which a call of this tool has an entry."""
    return {basis_of(policy, tool, name) for name in totals_of(policy, tool)}


def all_bases(policy: Policy, more_tools: Collection[str] = ()) -> set[Basis]:
    """The bases of `more_tools`, and of every tool that the policy names other than by a glob."""
    tools = {*more_tools, *policy.named_tools}
    return {basis for tool in tools for basis in own_bases(policy, tool)}


def keys_of(policy: Policy, tool: str, names: Mapping[str, Any]) -> dict[str, list[str] | CannotEvaluate]:
    """Return, for each total, the keys under which it counts a call, or the error that kept them from being found."""
    keys: dict[str, list[str] | CannotEvaluate] = {}
    for name in totals_of(policy, tool):
        try:
            keys[name] = basis_of(policy, tool, name).keys(names)
        except CannotEvaluate as reason:
            keys[name] = reason
    return keys


def secrets_of(policy: Policy, tool: str, name: str) -> set[str]:
    """Return the secret arguments that a total must not sum. `last_24h` has none: it counts the requester's own
    calls.
    """
    tools = [] if name == LAST_24H else policy.totals_for(tool)[name].tools
    return {secret for counted in tools for secret in policy.rules_for(counted).secret}


def running_total(
    policy: Policy, tool: str, name: str, keys: Sequence[str], sums: Sums
) -> RunningTotal | CannotEvaluate:
    """Build a total from the sums of the other calls in its window.

    A call with an unknown key or amount affects other calls only once it has started. Until then it may be withdrawn,
    and it is counted again when it starts.
    """
    if erased := sums.get((ERASED, False), Sum()).count:
        return Purged(message("a purge erased calls that `{name}` would count ({count})", name=name, count=erased))
    others = {key: sums.get((key, False), Sum()) + replace(sums.get((key, True), Sum()), unsummed={}) for key in keys}
    return RunningTotal(name, basis_of(policy, tool, name), keys, others, sums.get((UNPLACED, False), Sum()))


def imagined_totals(
    policy: Policy, tool: str, names: Mapping[str, Any], given: Mapping[str, Any], earlier: Sequence[Values] = ()
) -> Totals:
    """Build totals without a database. Each call in `earlier` counts in full under each of this call's keys.

    A total whose figures are `given` needs no value of `per`.
    """
    totals: dict[str, RunningTotal | CannotEvaluate] = {}
    for name, found in keys_of(policy, tool, names).items():
        if isinstance(found, CannotEvaluate) and name not in given:
            totals[name] = found
            continue
        basis, keys = basis_of(policy, tool, name), [EVERYONE] if isinstance(found, CannotEvaluate) else found
        others = sum((basis.shares([EVERYONE], values)[EVERYONE] for values in earlier), Sum())
        totals[name] = RunningTotal(name, basis, keys, dict.fromkeys(keys, others), imagined=given.get(name, {}))
    return totals


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]

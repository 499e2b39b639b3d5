"""Finds the periods and calendars that a tool's rules read, and the time zone for a time with no offset."""

from collections.abc import Iterator
from string import Formatter
from typing import Any
from zoneinfo import ZoneInfo

from countersign.policy.expressions import nodes_in
from countersign.policy.model.policy import Policy
from countersign.policy.moment import is_clock, period_in


def times_read(policy: Policy, tool: str) -> list[str]:
    """The periods and calendars that a tool's gates and rules read, in order."""
    named = (period_in(node) for node in _nodes_for(policy, tool))
    return list(dict.fromkeys(name for name in named if name and name in policy.times))


def depends_on_the_time(policy: Policy, tool: str) -> bool:
    return bool(times_read(policy, tool)) or any(map(is_clock, _nodes_for(policy, tool)))


def zone_for(policy: Policy, tool: str) -> ZoneInfo:
    """Return a tool's time zone: its gates' first `calendar`, else the first period or calendar it reads, else UTC."""
    zones = [policy.calendars[gate.calendar].timezone for gate in policy.gates_for(tool) if gate.calendar]
    read = (policy.times[name].timezone for name in times_read(policy, tool))
    return ZoneInfo(next(filter(None, [*zones, *read]), "UTC"))


def _nodes_for(policy: Policy, tool: str) -> Iterator[Any]:
    rules = policy.rules_for(tool)
    expressions = [text for gate in policy.gates_for(tool) for text in (gate.condition, gate.approvers_from)]
    expressions += [text for fact in rules.facts.values() for text in (fact.expr, *fact.args.values())]
    expressions += [text for fact in rules.facts.values() for text in fact.texts.values()]
    expressions += [total.per for total in rules.totals.values()]
    expressions += [field for _, text in rules.templates for _, field, _, _ in Formatter().parse(text)]
    for expression in filter(None, [*expressions, *rules.show, *rules.pin]):
        yield from nodes_in(expression)

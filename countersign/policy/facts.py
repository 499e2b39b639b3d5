"""Facts: what the bot looks up about a call by itself, so that no gate rests on the model's word."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from countersign.policy.expressions import CannotEvaluate, evaluate
from countersign.policy.model.policy import ToolRules
from countersign.policy.moment import Moment, time_names
from countersign.text.patterns import Budget, one_budget

LookUp = Callable[[str, dict[str, Any]], Awaitable[Any]]


async def gather_facts(
    rules: ToolRules,
    arguments: Mapping[str, Any],
    requester: Mapping[str, Any],
    look_up: LookUp,
    given: Mapping[str, Any] | None = None,
    moment: Moment | None = None,
) -> dict[str, Any]:
    """Each fact in order, unless `given`. One that cannot be had is a `CannotEvaluate`, raised when it is read."""
    facts, budget = dict(given or {}), Budget()
    for name, fact in rules.facts.items():
        if name in facts:
            continue
        names = {**arguments, **facts, "args": dict(arguments), "requester": {"client": None, **requester}}
        names |= time_names(moment, facts)
        try:
            if fact.tool:
                with one_budget(budget):
                    values = {key: evaluate(text, names) for key, text in fact.args.items()}
                facts[name] = await look_up(fact.tool, values)
            elif fact.expr:
                with one_budget(budget):
                    facts[name] = evaluate(fact.expr, names)
        except CannotEvaluate as reason:
            facts[name] = reason
    return facts


@one_budget()
def values_of(expressions: list[str], names: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each expression of `show` or `pin`. One that cannot be evaluated is None."""
    values: dict[str, Any] = {}
    for expression in expressions:
        try:
            values[expression] = evaluate(expression, names)
        except CannotEvaluate:
            values[expression] = None
    return values

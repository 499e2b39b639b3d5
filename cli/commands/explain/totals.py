"""A tool's totals as `explain` imagines them, from `--earlier` and `--fact`. The database is not read."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from cli.commands.explain.arguments import as_data
from cli.formatting import Wording
from countersign.policy.arguments import declared
from countersign.policy.expressions import CannotEvaluate
from countersign.policy.model.policy import Policy
from countersign.policy.tool_spec import ToolSpec
from countersign.policy.totals import Sum, imagined_totals
from countersign.policy.verdict import Call
from countersign.settings.errors import UsageError, did_you_mean


def is_of_a_total(policy: Policy, tool: str, path: str) -> bool:
    return path.partition(".")[0] in policy.totals_for(tool)


def with_totals(policy: Policy, spec: ToolSpec, call: Call, given: Mapping[str, str]) -> Call:
    """Each earlier call counts in every total, as if its `per` were this call's."""
    figures: dict[str, dict[str, float]] = {}
    known = ["count", *declared(spec.schema), *call.arguments]
    for path, text in given.items():
        if is_of_a_total(policy, call.tool, path):
            name, _, field = path.partition(".")
            if not field or type(number := as_data(text)) not in (int, float):
                raise UsageError(f"`{name}` is a total. Give one of its figures as a number: --fact {name}.count=3.")
            if field not in known:
                raise UsageError(f"`{name}` has no `{field}`.{did_you_mean(field, known)}")
            figures.setdefault(name, {})[field] = number
    earlier = sum(map(Sum.of, call.earlier), Sum())
    return replace(call, totals=imagined_totals(policy, call.tool, call.names(), figures, earlier))


def total_lines(policy: Policy, wording: Wording) -> Iterator[str]:
    call = wording.call
    for name, earlier in call.totals.items():
        total = policy.totals_for(call.tool)[name]
        what = f"{', '.join(total.tools)}; {total.hours:g} h; {f'per {total.per}' if total.per else 'one for all'}"
        if isinstance(earlier, CannotEvaluate):
            yield wording.text(f"Total: {name} ({what}) is not known: {earlier}")
        else:
            yield wording.text(f"Total: {name} ({what}) has {wording.values(earlier.figures(call.arguments))}")
    if call.totals and not call.earlier and not any(getattr(each, "imagined", {}) for each in call.totals.values()):
        yield "Note: totals hold this call alone. Add others with --earlier, or set a figure with --fact."

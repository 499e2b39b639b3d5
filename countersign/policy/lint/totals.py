"""Checks `totals`: that a name means the same to every tool, and that no call is left out of a sum."""

from collections.abc import Iterator, Mapping
from typing import Any

from countersign.policy.lint.static_types import LIST, NUMBER, TEXT, Record, StaticType, plain
from countersign.policy.model.policy import Policy
from countersign.policy.totals import LAST_24H, secrets_of
from countersign.settings.yaml_document import KeyPath
from countersign.text.i18n import Message, joined, message


def clashes(tools: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[KeyPath, Message]]:
    """Yield an error for each total whose name clashes with a fact or a different total. `tools` is raw YAML data."""
    first: dict[tuple[str, str], tuple[str, object]] = {}
    for owner, name, total, counted in declared(tools):
        path, terms = ("tools", owner, "totals", name), (set(counted), total.get("hours"), "per" in total)
        for tool in counted:
            facts = tools.get(tool, {}).get("facts")
            if isinstance(facts, dict) and name in facts:
                yield (
                    path,
                    message("`{name}` is a fact of `{tool}`. Give the total another name.", name=name, tool=tool),
                )
            other, its_terms = first.setdefault((tool, name), (owner, terms))
            if its_terms != terms:
                advice = message("Rename one, or give both the same `tools` and `hours`, and a `per` each or none.")
                yield (
                    path,
                    joined(
                        [
                            message(
                                "`{other}` has another total `{name}`, and both count `{tool}`.",
                                other=other,
                                name=name,
                                tool=tool,
                            ),
                            advice,
                        ]
                    ),
                )
                break


def declared(tools: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, str, Mapping[str, Any], list[str]]]:
    """Each total in the file's data: its tool, its name, its keys, and the tools that it counts."""
    for owner, rules in tools.items():
        totals = rules.get("totals")
        for name, total in totals.items() if isinstance(totals, dict) else ():
            total = total if isinstance(total, dict) else {}
            listed = total["tools"] if isinstance(total.get("tools"), list) else [total.get("tools")]
            yield owner, name, total, list(dict.fromkeys([owner, *(each for each in listed if isinstance(each, str))]))


def path_of(policy: Policy, tool: str, name: str) -> KeyPath:
    """Return the key path in policy.yaml at which a tool's total is defined."""
    owners = (owner for owner in [tool, *policy.totals_for(tool)[name].tools] if name in policy.rules_for(owner).totals)
    return "tools", next(owners), "totals", name


def summable(arguments: StaticType, facts: Mapping[str, StaticType]) -> StaticType:
    """What a total can sum of one tool: numbers, lists of them, and facts that are text."""

    def holds(type_: StaticType, *kinds: str | None) -> bool:
        return (type_.item if type_.kind == LIST else type_).kind in kinds

    fields = {name: type_ for name, type_ in arguments.fields.items() if holds(type_, NUMBER, None)}
    fields |= {name: type_ for name, type_ in facts.items() if holds(type_, NUMBER, TEXT, None)}
    return Record(fields, arguments.is_closed)


def type_of(policy: Policy, tool: str, name: str, summed: Mapping[str, StaticType]) -> StaticType:
    """The type of a total. `summed` has what is `summable` of each known tool."""
    counted = [summed[each] for each in _tools_of(policy, tool, name) if each in summed]
    figures = ["count", *(field for each in counted for field in each.fields)]
    return Record(dict.fromkeys(figures, plain(NUMBER)), all(each.is_closed for each in counted))


def _tools_of(policy: Policy, tool: str, name: str) -> list[str]:
    return [tool] if name == LAST_24H else policy.totals_for(tool)[name].tools


def unsound_sum(policy: Policy, tool: str, path: tuple[str, ...], summed: Mapping[str, StaticType]) -> Message | None:
    """Return why this tool's expressions must not read a path such as `week.amount`, or None if they may."""
    if len(path) < 2 or path[0] not in (LAST_24H, *policy.totals_for(tool)):
        return None
    name, field = path[:2]
    if field in secrets_of(policy, tool, name):
        return message("`{name}` has no sum of `{field}`, which is `secret`.", name=name, field=field)
    types = {each: summed[each].at([field]) for each in _tools_of(policy, tool, name) if each in summed}
    if field == "count":
        clash = next((each for each, type_ in types.items() if type_ and type_.kind == NUMBER), None)
        if not clash:
            return None
        return message(
            "`{name}.count` could be the number of calls, or the sum of `count` in `{clash}`.", name=name, clash=clash
        )
    lacking = [each for each, type_ in types.items() if type_ is None]
    if lacking and len(lacking) < len(types):  # if all lack it, the type check has a better guess at what was meant
        advice = message("Give it a fact `{field}`, or take it out of the total's `tools`.", field=field)
        return joined(
            [
                message(
                    "`{name}.{field}` would leave out `{lacking}`, which has no number `{field}`.",
                    name=name,
                    field=field,
                    lacking=lacking[0],
                ),
                advice,
            ]
        )
    return None

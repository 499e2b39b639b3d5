"""Checks `totals`: that each is one thing wherever it is seen, and that no call can slip out of its sums."""

from collections.abc import Iterator, Mapping
from typing import Any

from countersign.policy.lint.static_types import NUMBER, Record, StaticType, plain
from countersign.policy.model.policy import Policy
from countersign.policy.totals import secrets_of
from countersign.settings.yaml_document import KeyPath


def clashes(tools: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[KeyPath, str]]:
    """Totals that a tool would see under a name which means something else to it. `tools` is the file's own data."""
    first: dict[tuple[str, str], tuple[str, object]] = {}
    for owner, name, total, counted in declared(tools):
        path, terms = ("tools", owner, "totals", name), (set(counted), total.get("hours"), "per" in total)
        for tool in counted:
            facts = tools.get(tool, {}).get("facts")
            if isinstance(facts, dict) and name in facts:
                yield path, f"`{name}` is a fact of `{tool}`. Give the total another name."
            other, its_terms = first.setdefault((tool, name), (owner, terms))
            if its_terms != terms:
                advice = "Rename one, or give both the same `tools` and `hours`, and a `per` each or none."
                yield path, f"`{other}` has another total `{name}`, and both count `{tool}`. {advice}"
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
    """Where the total that a tool sees is written."""
    owners = (owner for owner in [tool, *policy.totals_for(tool)[name].tools] if name in policy.rules_for(owner).totals)
    return "tools", next(owners), "totals", name


def type_of(policy: Policy, tool: str, name: str, arguments: Mapping[str, StaticType]) -> StaticType:
    """`arguments` are those of each known tool."""
    counted = [arguments[each] for each in policy.totals_for(tool)[name].tools if each in arguments]
    numbers = [field for each in counted for field, type_ in each.fields.items() if type_.kind in (NUMBER, None)]
    return Record(dict.fromkeys(["count", *numbers], plain(NUMBER)), all(each.is_closed for each in counted))


def unsound_sum(policy: Policy, tool: str, path: tuple[str, ...], arguments: Mapping[str, StaticType]) -> str | None:
    """Why an expression of this tool must not read a path such as `week.amount`."""
    if len(path) < 2 or path[0] not in policy.totals_for(tool):
        return None
    name, field = path[:2]
    if field in secrets_of(policy, tool, name):
        return f"`{name}` has no sum of `{field}`, which is `secret`."
    types = {each: arguments[each].at([field]) for each in policy.totals_for(tool)[name].tools if each in arguments}
    if field == "count":
        clash = next((each for each, type_ in types.items() if type_ and type_.kind == NUMBER), None)
        return clash and f"`{name}.count` could be the number of calls, or the sum of `count` in `{clash}`."
    lacking = [each for each, type_ in types.items() if type_ is None or type_.kind not in (NUMBER, None)]
    if lacking and len(lacking) < len(types):  # if all lack it, the type check has a better guess at what was meant
        advice = "Take it out of the total's `tools`, or give it a total of its own."
        return f"`{name}.{field}` would leave out `{lacking[0]}`, which has no number `{field}`. {advice}"
    return None

"""The roles of a recorded call's requester, as another policy would have given them. Slack is not asked again."""

from collections.abc import Mapping, Sequence
from typing import Any

from countersign.policy.model.field_types import is_collective
from countersign.policy.model.policy import Policy


def roles_today(then: Policy, today: Policy, asker: Mapping[str, Any]) -> tuple[list[str], set[str]]:
    """The requester's roles under today's policy, and those of its roles that the record cannot settle."""
    if then is today:
        return asker["roles"], set()
    known_as = {asker["id"].lower(), asker["email"]}

    def names_them(entries: Sequence[str]) -> bool:
        return not known_as.isdisjoint(map(str.lower, entries))

    def groups(entries: Sequence[str]) -> set[str]:
        return {entry for entry in entries if is_collective(entry)}

    # Infer which groups the requester was in from the roles that they did and did not hold.
    outside = {group for role, entries in then.roles.items() if role not in asker["roles"] for group in groups(entries)}
    held = [entries for role, entries in then.roles.items() if role in asker["roles"] and not names_them(entries)]
    in_one_of = [some for entries in held if (some := groups(entries) - outside)]
    roles, unsure = set(), set()
    for role, entries in today.roles.items():
        if names_them(entries) or any(some <= groups(entries) for some in in_one_of):
            roles.add(role)
        elif groups(entries) - outside:
            unsure.add(role)
    return sorted(roles | unsure.intersection(asker["roles"])), unsure

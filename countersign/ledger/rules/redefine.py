"""How a tool's definition differs from an earlier one."""

from collections.abc import Mapping
from typing import Any

from countersign.ledger.action_parts import MovedPin
from countersign.text.exact_json import is_same


def differences(before: Mapping[str, Any], after: Mapping[str, Any], path: str = "") -> list[MovedPin]:
    """Down to the keys that differ. None stands for a key that is not there, so a null is given as "null"."""
    found = []
    for key in dict.fromkeys([*before, *after]):
        if key in before and key in after and before[key] is after[key]:
            continue  # the usual case: one definition, which need not be walked
        was, now = (("null" if side[key] is None else side[key]) if key in side else None for side in (before, after))
        if isinstance(was, dict) and isinstance(now, dict):
            found += differences(was, now, f"{path}{key}.")
        elif (key in before) != (key in after) or not is_same(before[key], after[key]):
            found.append(MovedPin(name=path + key, was=was, now=now, may_be_absent=True))
    return found

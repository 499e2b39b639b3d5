"""How a tool's definition differs from an earlier one."""

import json
from collections.abc import Mapping
from typing import Any

from countersign.ledger.action import MovedPin


def differences(before: Mapping[str, Any], after: Mapping[str, Any], path: str = "") -> list[MovedPin]:
    """Down to the keys that differ. None stands for a key that is not there, so a null is given as "null"."""
    found = []
    for key in dict.fromkeys([*before, *after]):
        if key in before and key in after and before[key] is after[key]:
            continue  # the usual case: one definition, which need not be walked
        was, now = (("null" if side[key] is None else side[key]) if key in side else None for side in (before, after))
        if isinstance(was, dict) and isinstance(now, dict):
            found += differences(was, now, f"{path}{key}.")
        elif (key in before) != (key in after) or _exactly(before[key]) != _exactly(after[key]):
            found.append(MovedPin(name=path + key, was=was, now=now, may_be_absent=True))
    return found


def _exactly(value: object) -> str:
    """To Python, 1 is True."""
    return json.dumps(value, sort_keys=True)

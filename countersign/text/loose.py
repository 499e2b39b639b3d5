"""Normalizes values as a lenient server might, so that "c002 " equals "C002", and "7" equals 7."""

from typing import Any
from unicodedata import normalize


def loosely(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: loosely(member) for name, member in value.items() if member is not None}
    if isinstance(value, list):
        return [loosely(member) for member in value]
    return normalize("NFKC", str(value)).strip().casefold()

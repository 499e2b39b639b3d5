"""Aliases for the tool and argument names that some providers refuse."""

import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

LONGEST = 64
TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
ARGUMENT_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def aliases_for(names: Iterable[str], allowed: re.Pattern[str]) -> dict[str, str]:
    """Return an alias for each name that is not allowed. An alias depends only on its name, unless it would collide."""
    taken, aliases = set(names), {}
    for name in sorted(name for name in taken if not allowed.fullmatch(name)):
        alias = _alias(name)
        while alias in taken:
            alias = _alias(alias)
        taken.add(alias)
        aliases[name] = alias
    return aliases


def with_keys_renamed(value: Any, names: Mapping[str, str]) -> Any:
    """Rename keys at any depth. A key is left alone if its new name is already present, so that no value is lost."""
    if names and isinstance(value, dict):
        return {
            key if names.get(key) in value else names.get(key, key): with_keys_renamed(member, names)
            for key, member in value.items()
        }
    if names and isinstance(value, list):
        return [with_keys_renamed(member, names) for member in value]
    return value


def _alias(name: str) -> str:
    digest = sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]
    stem, room = re.sub(r"[^a-zA-Z0-9]+", "_", name).strip("_") or "x", LONGEST - len(digest) - 1
    if len(stem) > room:  # a long name's end says what it does
        stem = f"{stem[:20]}_{stem[21 - room :]}"
    return f"{stem}_{digest}"

"""What people read for a role or a gate. Like the language, the titles are those of the process's one policy."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from countersign.text.i18n import say

# A short word with no vowel is taken for one too: CS, HR, SQL.
_ACRONYMS = re.compile(r"api|aws|c[efiot]o|ci|ciso|dba|eu|id|it|noc|pii|qa|sla|soc|sre|uk|[b-df-hj-np-tv-xz]{2,4}")
_NAME = re.compile(r"([\w -]+?)( \(v\d+\))?")  # a gate that has changed under a request is kept as `name (v1)`
_KEYS_THAT_NAME = ("role", "roles", "target", "gate", "gates", "gained", "unchecked")  # in an event's detail

_in_force: Mapping[str, str] = {}


def set_titles(titles: Mapping[str, str]) -> None:
    global _in_force
    _in_force = titles


def title_of(name: str, titles: Mapping[str, str] | None = None) -> str:
    """Its title, or else its name tidied. An email or an expression, which can stand in a role's place, is kept."""
    titles = _in_force if titles is None else titles
    if name in titles:
        return titles[name]
    if not (parts := _NAME.fullmatch(name)):
        return name
    return (titles.get(parts[1]) or _tidied(parts[1])) + (parts[2] or "")


def titles_of(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(map(title_of, names)))


def with_titles(detail: Mapping[str, Any]) -> dict[str, Any]:
    """An event's detail, as people read it."""
    return {key: _titled(value) if key in _KEYS_THAT_NAME else value for key, value in detail.items()}


def _titled(value: object) -> object:
    if isinstance(value, list):
        return list(map(_titled, value))
    return title_of(value) if isinstance(value, str) else value


def _tidied(name: str) -> str:
    if built_in := {"requester": say("Requester"), "admins": say("Admins")}.get(name):
        return built_in
    words = [word.upper() if _ACRONYMS.fullmatch(word) else word for word in re.findall(r"[^ _-]+", name)]
    text = " ".join(words) or name
    return text[0].upper() + text[1:]

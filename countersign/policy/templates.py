"""A tool's `title` and `link`: text with `{argument}`, `{fact.field}` or `{amount:,}` in it."""

from collections.abc import Callable, Mapping
from string import Formatter
from typing import Any
from urllib.parse import quote

from countersign.policy.expressions import CannotEvaluate, evaluate
from countersign.text.patterns import one_budget

LONGEST_TITLE = 200


def title_for(template: str | None, names: Mapping[str, Any]) -> str:
    title = " ".join(_fill(template or "", names, str).split())
    return title if len(title) <= LONGEST_TITLE else title[: LONGEST_TITLE - 1] + "…"


def link_for(template: str | None, names: Mapping[str, Any]) -> str:
    """A tool's `link`, filled in. Values are percent-encoded, so that an argument cannot point it elsewhere."""
    return _fill(template or "", names, lambda text: quote(text, safe="").replace("..", "%252E%252E"))


@one_budget()
def _fill(template: str, names: Mapping[str, Any], encode: Callable[[str], str]) -> str:
    parts = []
    for literal, name, spec, _ in Formatter().parse(template):
        parts.append(literal)
        if name:
            parts.append(encode(_formatted(name, spec or "", names)))
    return "".join(parts)


def _formatted(name: str, spec: str, names: Mapping[str, Any]) -> str:
    try:
        value = names[name] if name in names else evaluate(name, names)
    except CannotEvaluate:
        return "?"
    if value is None or isinstance(value, CannotEvaluate):
        return "?"
    try:
        return format(value, spec)
    except (TypeError, ValueError):
        return str(value)

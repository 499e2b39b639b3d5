"""`name=value` on a command line, read as the tool's schema or a fact would have it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from countersign.policy.arguments import Schema, declared, resolved, validate, with_defaults
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.errors import UsageError, did_you_mean
from countersign.text.exact_json import read_json


def pairs(words: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for position, word in enumerate(words, start=1):
        name, equals, text = word.partition("=")
        if not equals or not name.strip():
            # Not quoted back, since it may be part of a secret.
            raise UsageError(
                f'Value {position} is not written as name=value. Quote one with spaces: reason="came broken".'
            )
        if name.strip() in found:
            raise UsageError(f"`{name.strip()}` is given twice. Keep one.")
        found[name.strip()] = text
    return found


def split_at_names(text: str) -> list[str]:
    """Split a list of `name=value` pairs. In "amount=60,000,reason=late", only the second comma separates."""
    return re.split(r",(?=\s*[\w.-]+=)", text)


def read_arguments(spec: ToolSpec, words: Iterable[str]) -> dict[str, Any]:
    """A call's arguments, with defaults. Required ones may be missing; any other mistake stops the command."""
    nodes = declared(spec.schema)
    given = {
        name: text if _is_text(spec.schema, nodes.get(name, {}), text) else as_data(text)
        for name, text in pairs(words).items()
    }
    mistakes = []
    for problem in validate(spec.schema, given):
        if problem.name in nodes and problem.name in given:
            mistakes.append(f"{problem.name}: {problem.message}")
        elif problem.name in given:
            advice = did_you_mean(problem.name, nodes) or f" It takes: {', '.join(nodes) or 'nothing'}."
            mistakes.append(f"{problem.name}: {problem.message}{advice}")
    if mistakes:
        raise UsageError("\n".join(mistakes))
    return with_defaults(spec.schema, given)


def as_data(text: str) -> Any:
    """A number, a truth value or JSON where it reads as one, and otherwise the text."""
    word = text.strip()
    if re.fullmatch(r"-?\d{1,3}([,_]\d{3})+(\.\d+)?", word):
        word = re.sub("[,_]", "", word)
    with suppress(ValueError, RecursionError):
        if word != "-Infinity":  # which Python would read as a number
            return read_json(word.lower() if word.isalpha() else word)
    return text


def _is_text(schema: Schema, node: Schema, text: str) -> bool:
    """Whether the schema wants this as it was typed, so that an id such as 22010101 stays text."""
    kinds: set[str] = set()
    branches = [*node.get("anyOf", []), *node.get("oneOf", [])]
    for shape in [node, *(resolved(schema, branch) for branch in branches)]:
        if text in shape.get("enum", [shape.get("const")]):
            return True
        kind = shape.get("type", [])
        kinds.update([kind] if isinstance(kind, str) else kind)
    if text == "null" and "null" in kinds:
        return False
    return "string" in kinds and kinds <= {"string", "null"}

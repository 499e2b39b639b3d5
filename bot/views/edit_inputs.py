"""Chooses a Slack input that can hold an argument's value exactly, and reads the submitted value back."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from bot.views.arguments import number_text
from bot.views.blocks import TEXT_LIMIT, Block, plain
from countersign.policy.arguments import Schema, resolved
from countersign.text.exact_json import LongNumber, is_same, read_json, read_number
from countersign.text.i18n import say
from countersign.text.invisible_characters import reveal_invisible

ABSENT: Any = object()
# A comma only ever stands between thousands, so that "1,5" is refused and never read as 15.
_NUMBER = re.compile(r"[-+]?(?:(?:(?!0)\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)")

Kind = Literal["text", "number", "date", "choice", "choices", "lines", "json"]


class Unreadable(Exception):
    """What was typed is not a value. The message is for the person who typed it."""


@dataclass(frozen=True)
class Input:
    name: str
    kind: Kind
    node: Schema  # the argument's schema, less its "or null"
    value: Any  # ABSENT where the call does not give it
    nullable: bool
    choices: list[Any]

    @property
    def blank(self) -> bool:
        return self.value is ABSENT or self.value is None

    @property
    def text(self) -> str:
        """What a typed input starts with."""
        if self.blank:
            return ""
        if self.kind == "number":
            return number_text(self.name, self.value)
        if self.kind == "json":
            pretty = _json(self.value, indent=2)
            return pretty if len(pretty) <= TEXT_LIMIT else _json(self.value)
        return "\n".join(self.value) if self.kind == "lines" else str(self.value)

    def element(self) -> Block:
        element: Block
        initial: Any
        match self.kind:
            case "choice":
                element = {"type": "static_select", "options": [_option(each) for each in self.choices]}
                key, initial = "initial_option", None if self.blank else _option(self.value)
            case "choices":
                element = {"type": "multi_static_select", "options": [_option(each) for each in self.choices]}
                key, initial = "initial_options", None if self.blank else [_option(each) for each in self.value]
            case "date":
                element = {"type": "datepicker"}
                key, initial = "initial_date", self.text
            case _:
                # Numbers too: Slack's own number input refuses the commas that the card shows.
                tall = self.kind not in ("text", "number") or "\n" in self.text or len(self.text) > 80
                element = {"type": "plain_text_input", "multiline": tall}
                key, initial = "initial_value", self.text
        return element | {"action_id": "value"} | ({key: initial} if initial else {})

    def untouched(self, state: Block) -> bool:
        if self.kind in ("choice", "choices"):
            initial = [] if self.blank else self.value if self.kind == "choices" else [self.value]
            return sorted(_picked(state)) == sorted(map(token, initial))
        if self.kind == "number" and _typed(state).strip() and not self.blank:
            with suppress(Unreadable):
                typed = self.read(state)  # 1.0 may be typed again as 1
                return not isinstance(typed, LongNumber) and Decimal(str(typed)) == Decimal(str(self.value))
        return _typed(state) in (self.text, self.text.strip())  # a client may trim what it sends

    def read(self, state: Block) -> Any:
        """The value in a submitted input, or ABSENT if it is empty."""
        if picked := _picked(state):
            offered = {token(choice): choice for choice in self.choices}
            if not offered.keys() >= set(picked):
                raise Unreadable(say("That choice is no longer offered."))
            return [offered[each] for each in picked] if self.kind == "choices" else offered[picked[0]]
        text = _typed(state)
        if not text.strip():
            return ABSENT
        if self.kind == "lines":
            return [line.strip() for line in text.split("\n") if line.strip()]
        if self.kind == "number":
            return _number(text.strip(), is_whole=self.node["type"] == "integer")
        return _parsed(text) if self.kind == "json" else text


def input_for(schema: Schema, name: str, node: Schema, value: Any) -> Input | None:
    """The friendliest input that holds this value exactly, or None if it is too long for any."""
    node, nullable = _without_null(schema, node)
    nullable = nullable or node.get("nullable") is True
    items = resolved(schema, node.get("items")) if node.get("type") == "array" else {}
    choices = _choices(node) or _choices(items)
    kind = _kind(node, items)
    found = Input(name, kind, node, value, nullable, choices)
    if not found.blank and not _holds(kind, value, choices):
        found = Input(name, "json", node, value, nullable, [])
    return found if len(found.text) <= TEXT_LIMIT else None


def token(value: object) -> str:
    """A stable, short name for a value, for ids and options. Readable where it can be."""
    if isinstance(value, str) and re.fullmatch(r"[\w .-]{0,59}\w", value):
        return value
    if isinstance(value, bool):
        return f"={json.dumps(value)}"
    return "#" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _without_null(schema: Schema, node: Schema) -> tuple[Schema, bool]:
    branches = node.get("anyOf", node.get("oneOf"))
    if isinstance(branches, list):
        shapes = [resolved(schema, branch) for branch in branches]
        others = [shape for shape in shapes if shape.get("type") != "null"]
        if len(others) == 1:
            node = others[0] | node
        elif all("const" in shape for shape in others):
            node = node | {"enum": [shape["const"] for shape in others]}
        return node, len(others) < len(shapes)
    if isinstance(kinds := node.get("type"), list):
        rest = [kind for kind in kinds if kind != "null"]
        return node | {"type": rest[0] if len(rest) == 1 else None}, "null" in kinds
    return node, isinstance(node.get("enum"), list) and None in node["enum"]


def _choices(node: Schema) -> list[Any]:
    listed = node.get("enum", [True, False] if node.get("type") == "boolean" else [])
    if not isinstance(listed, list) or len(listed) > 100:
        return []
    return list({token(choice): choice for choice in listed if choice is not None}.values())


def _kind(node: Schema, items: Schema) -> Kind:
    if _choices(node):
        return "choice"
    if _choices(items):
        return "choices"
    if node.get("type") == "string":
        return "date" if node.get("format") == "date" else "text"
    if node.get("type") in ("integer", "number"):
        return "number"
    return "lines" if items.get("type") == "string" else "json"


def _holds(kind: Kind, value: Any, choices: list[Any]) -> bool:
    match kind, value:
        case "text", str():
            return reveal_invisible(value) == value
        case "number", int() | float():
            return bool(_NUMBER.fullmatch(str(value)))
        case "date", str():
            with suppress(ValueError):
                return date.fromisoformat(value).isoformat() == value
        case "choice", _:
            return any(is_same(value, choice) for choice in choices)
        case "choices", list():
            return len(set(map(token, value))) == len(value) and all(_holds("choice", each, choices) for each in value)
        case "lines", list():
            return all(_holds("text", line, []) and line.strip().splitlines() == [line] for line in value)
    return False


def _option(choice: object) -> Block:
    if isinstance(choice, bool):
        label = say("Yes") if choice else say("No")
    else:
        label = reveal_invisible(choice) if isinstance(choice, str) and choice.strip() else _json(choice)
    return {"text": plain(label, 75), "value": token(choice)}


def _json(value: object, indent: int | None = None) -> str:
    """JSON in which Korean stays readable and invisible characters are escaped."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    if reveal_invisible(text) == text:
        return text
    return text.translate({ord(each): json.dumps(each)[1:-1] for each in set(text) if reveal_invisible(each) != each})


def _typed(state: Block) -> str:
    return str(state.get("value") or state.get("selected_date") or "").replace("\r\n", "\n")


def _picked(state: Block) -> list[str]:
    return [option["value"] for option in state.get("selected_options") or [state.get("selected_option")] if option]


def _number(text: str, is_whole: bool) -> float:
    if not _NUMBER.fullmatch(text):
        raise Unreadable(say("Must be a number, such as 90000 or 90,000."))
    if is_whole and "." in text and not text.endswith((".0", ".00")):  # "120.000" may be meant as thousands
        raise Unreadable(say("Must be a whole number, such as 90000 or 90,000."))
    return read_number(text.replace(",", ""))


def _parsed(text: str) -> Any:
    try:
        return read_json(text)
    except json.JSONDecodeError as error:
        place = {"line": error.lineno, "column": error.colno}
        raise Unreadable(say("Not valid JSON: see line {line}, column {column}.", **place)) from None
    except (RecursionError, ValueError):
        raise Unreadable(say("This JSON is too deep or too large.")) from None

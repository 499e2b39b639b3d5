"""Block Kit's rules and limits, for the blocks that the sandbox can draw. Each problem names its JSON pointer."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sandbox.mrkdwn import Json

Rule = Callable[[Any, str], Iterator[str]]

MESSAGE_CHARACTERS = 13_200  # Undocumented; where people report msg_blocks_too_long.
TABLE_CHARACTERS = 10_000  # Reported, over all of its cells.
VIEW_BYTES = 250_000


def _string(most: int | None = None, least: int = 1, pattern: str | None = None) -> Rule:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, str):
            yield f"{at}: must be a string"
        elif len(value) < least:
            yield f"{at}: must not be empty"
        elif most and len(value) > most:
            yield f"{at}: has {len(value)} characters, and the limit is {most}"
        elif pattern and not re.fullmatch(pattern, value):
            yield f"{at}: must match {pattern}"

    return check


def _boolean(value: Any, at: str) -> Iterator[str]:
    if not isinstance(value, bool):
        yield f"{at}: must be true or false"


def _number(value: Any, at: str) -> Iterator[str]:
    if type(value) not in (int, float):
        yield f"{at}: must be a number"


def _integer(least: int = 0, most: int = 2**53) -> Rule:
    def check(value: Any, at: str) -> Iterator[str]:
        if type(value) is not int or not least <= value <= most:
            yield f"{at}: must be a whole number from {least} to {most}"

    return check


def _list(item: Rule, most: int | None = None, least: int = 1) -> Rule:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, list):
            yield f"{at}: must be a list"
            return
        if len(value) < least:
            yield f"{at}: must not be empty"
        if most and len(value) > most:
            yield f"{at}: has {len(value)} items, and the limit is {most}"
        for index, each in enumerate(value):
            yield from item(each, f"{at}/{index}")

    return check


@dataclass
class _Object:
    required: dict[str, Rule] = field(default_factory=dict)
    optional: dict[str, Rule] = field(default_factory=dict)

    def __call__(self, value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield f"{at}: must be an object"
            return
        yield from (f"{at}/{key}: is required" for key in self.required if key not in value)
        for key, each in value.items():
            if rule := self.required.get(key) or self.optional.get(key):
                yield from rule(each, f"{at}/{key}")
            else:
                yield f"{at}/{key}: is not a known property"


def _typed(**kinds: Rule) -> Rule:
    """An object whose `type` says which rule holds for the rest of it."""

    def check(value: Any, at: str) -> Iterator[str]:
        if isinstance(value, dict) and (rule := kinds.get(str(value.get("type")))):
            yield from rule({key: each for key, each in value.items() if key != "type"}, at)
        else:
            yield f"{at}/type: the sandbox takes one of {', '.join(kinds)} here"

    return check


def _plain(most: int) -> Rule:
    return _typed(plain_text=_Object({"text": _string(most)}, {"emoji": _boolean}))


def _text(most: int) -> Rule:
    words = {"text": _string(most)}
    return _typed(plain_text=_Object(words, {"emoji": _boolean}), mrkdwn=_Object(words, {"verbatim": _boolean}))


_ID = _string(255)
_COLOUR = _string(pattern="primary|danger")
_CONFIRM = _Object(
    {"title": _plain(100), "text": _text(300), "confirm": _plain(30), "deny": _plain(30)}, {"style": _COLOUR}
)
_BUTTON = _typed(
    button=_Object(
        {"text": _plain(75)},
        {
            "action_id": _ID,
            "value": _string(2000),
            "url": _string(3000),
            "style": _COLOUR,
            "confirm": _CONFIRM,
            "accessibility_label": _string(75),
        },
    )
)

# Slack's documentation allows 150 characters in an option's value and its own types 75, so the lower one holds.
_OPTION = _Object({"text": _plain(75), "value": _string(75)}, {"description": _plain(75)})
_CHOICE = _Object({"text": _text(75), "value": _string(75)}, {"description": _text(75)})
_NUMBER = _string(pattern=r"-?\d+(\.\d+)?")
_CONTROL = {"action_id": _ID, "focus_on_load": _boolean}
_BOX = _CONTROL | {"placeholder": _plain(150)}
_INPUT = _typed(
    plain_text_input=_Object(
        optional=_BOX
        | {"initial_value": _string(3000, least=0), "multiline": _boolean}
        | {"min_length": _integer(0, 3000), "max_length": _integer(1, 3000)}
    ),
    number_input=_Object(
        {"is_decimal_allowed": _boolean}, _BOX | {"initial_value": _NUMBER, "min_value": _NUMBER, "max_value": _NUMBER}
    ),
    static_select=_Object({"options": _list(_OPTION, 100)}, _BOX | {"initial_option": _OPTION}),
    multi_static_select=_Object(
        {"options": _list(_OPTION, 100)}, _BOX | {"initial_options": _list(_OPTION), "max_selected_items": _integer(1)}
    ),
    radio_buttons=_Object({"options": _list(_CHOICE, 10)}, _CONTROL | {"initial_option": _CHOICE}),
    checkboxes=_Object({"options": _list(_CHOICE, 10)}, _CONTROL | {"initial_options": _list(_CHOICE)}),
    datepicker=_Object(optional=_BOX | {"initial_date": _string(pattern=r"\d{4}-\d\d-\d\d")}),
)

_STYLED: dict[str, Rule] = {"style": _Object(optional=dict.fromkeys(("bold", "italic", "strike", "code"), _boolean))}
_TEXT_SPAN = _Object({"text": _string()}, _STYLED)
_LINK_SPAN = _Object({"url": _string()}, _STYLED | {"text": _string(), "unsafe": _boolean})
_SPAN = _typed(
    text=_TEXT_SPAN,
    link=_LINK_SPAN,
    user=_Object({"user_id": _ID}, _STYLED),
    usergroup=_Object({"usergroup_id": _ID}, _STYLED),
    channel=_Object({"channel_id": _ID}, _STYLED),
    broadcast=_Object({"range": _string(pattern="here|channel|everyone")}, _STYLED),
    emoji=_Object({"name": _string(pattern=r"[\w+'-]+(::skin-tone-[2-6])?")}, {"unicode": _string()}),
    date=_Object({"timestamp": _integer(), "format": _string()}, _STYLED | {"fallback": _string(), "url": _string()}),
)
_BORDER = {"border": _integer(0, 1)}
_PARAGRAPH = _Object({"elements": _list(_SPAN, least=0)})
_RICH_TEXT = _typed(
    rich_text_section=_PARAGRAPH,
    rich_text_quote=_Object({"elements": _list(_SPAN)}, _BORDER),
    rich_text_preformatted=_Object(
        {"elements": _list(_typed(text=_TEXT_SPAN, link=_LINK_SPAN))}, _BORDER | {"language": _string()}
    ),
    rich_text_list=_Object(
        {"style": _string(pattern="bullet|ordered"), "elements": _list(_typed(rich_text_section=_PARAGRAPH))},
        _BORDER | {"indent": _integer(0, 8), "offset": _integer()},
    ),
)

_NAMED = {"block_id": _ID}
_LAYOUT = {
    "header": _Object({"text": _plain(150)}, _NAMED),
    "section": _Object(
        optional=_NAMED
        | {"text": _text(3000), "fields": _list(_text(2000), 10), "accessory": _BUTTON, "expand": _boolean}
    ),
    "context": _Object({"elements": _list(_text(3000), 10)}, _NAMED),
    "divider": _Object(optional=_NAMED),
    "actions": _Object({"elements": _list(_BUTTON, 25)}, _NAMED),
    "rich_text": _Object({"elements": _list(_RICH_TEXT)}, _NAMED),
}
_CELL = _typed(
    raw_text=_Object({"text": _string()}),
    raw_number=_Object({"value": _number, "text": _string()}),
    rich_text=_LAYOUT["rich_text"],
)
_COLUMN = _Object(optional={"align": _string(pattern="left|center|right"), "is_wrapped": _boolean})
_TABLE = _Object({"rows": _list(_list(_CELL, 20), 100)}, _NAMED | {"column_settings": _list(_COLUMN, 20, least=0)})
_INPUT_BLOCK = _Object(
    {"label": _plain(2000), "element": _INPUT},
    _NAMED | {"hint": _plain(2000), "optional": _boolean, "dispatch_action": _boolean},
)
_SURFACES = {
    "message": _list(_typed(**_LAYOUT, table=_TABLE), 50, least=0),
    "home": _list(_typed(**_LAYOUT), 100, least=0),
    "modal": _list(_typed(**_LAYOUT, input=_INPUT_BLOCK), 100, least=0),
}
_ANY_VIEW = {"callback_id": _string(255, least=0), "private_metadata": _string(3000, least=0), "external_id": _ID}
_VIEW = _typed(
    home=_Object(optional=_ANY_VIEW),
    modal=_Object(
        {"title": _plain(24)},
        _ANY_VIEW
        | {"submit": _plain(24), "close": _plain(24), "clear_on_close": _boolean, "notify_on_close": _boolean},
    ),
)


def problems(blocks: Any, surface: str = "message") -> list[str]:
    """Why Slack would refuse these blocks in a "message", a "modal" or "home"."""
    if found := list(_SURFACES[surface](blocks, "/blocks")):
        return found
    found = list(_repeats([block.get("block_id") for block in blocks], "/blocks", "block_id"))
    for index, block in enumerate(blocks):
        found += _contradictions(block, f"/blocks/{index}")
    if sum(block["type"] == "table" for block in blocks) > 1:
        found.append("/blocks: only_one_table_allowed")
    if surface == "message" and (size := _characters(blocks)) > MESSAGE_CHARACTERS:
        found.append(f"/blocks: hold {size} characters of text, and the limit is {MESSAGE_CHARACTERS} in all")
    return found


def view_problems(view: Any) -> list[str]:
    if not isinstance(view, dict):
        return ["/view: must be an object"]
    frame = {key: value for key, value in view.items() if key != "blocks"}
    if found := list(_VIEW(frame, "/view")) or problems(view.get("blocks"), view["type"]):
        return found
    if "submit" not in view and any(block["type"] == "input" for block in view["blocks"]):
        found.append("/view/submit: is required in a modal with inputs")
    if (size := len(json.dumps(view, ensure_ascii=False).encode())) > VIEW_BYTES:
        found.append(f"/view: has {size} bytes, and the limit is {VIEW_BYTES} in all")
    return found


def _contradictions(block: Json, at: str) -> Iterator[str]:
    if block["type"] == "section" and not block.keys() & {"text", "fields"}:
        yield f"{at}: a section needs text or fields"
    if block["type"] == "table" and (size := _characters(block)) > TABLE_CHARACTERS:
        yield f"{at}: has {size} characters, and the limit is {TABLE_CHARACTERS} in a table"
    if block["type"] == "actions":
        yield from _repeats([button.get("action_id") for button in block["elements"]], at, "action_id")
    if options := (element := block.get("element", {})).get("options"):
        yield from _repeats([option["value"] for option in options], f"{at}/element/options", "value")
        for initial in (element.get("initial_option"), *element.get("initial_options", [])):
            if initial and initial not in options:
                yield f"{at}/element: the initial option {initial['value']!r} is not exactly one of the options"


def _repeats(values: list[str | None], at: str, name: str) -> Iterator[str]:
    for value in dict.fromkeys(values):
        if value and values.count(value) > 1:
            yield f"{at}: the {name} {value!r} is used more than once"


def _characters(value: Any) -> int:
    if isinstance(value, list):
        return sum(map(_characters, value))
    if isinstance(value, dict):
        return len(value["text"]) if isinstance(value.get("text"), str) else _characters(list(value.values()))
    return 0

"""A modal's inputs: what they start with, what Slack's client checks itself, and the state that it submits."""

import re
from datetime import date
from decimal import Decimal
from typing import Any

from sandbox.mrkdwn import Json

_ONE_OPTION = ("static_select", "radio_buttons")
_MANY_OPTIONS = ("multi_static_select", "checkboxes")


class InvalidInput(Exception):
    """Shown beside the field; the app never hears of it."""


def initial_value(element: Json) -> str | list[str] | None:
    """The text, the date, or the labels of the chosen options."""
    if element["type"] in _MANY_OPTIONS:
        return [option["text"]["text"] for option in element.get("initial_options", [])]
    if option := element.get("initial_option"):
        return str(option["text"]["text"])
    return element.get("initial_value") or element.get("initial_date")


def fill(blocks: list[Json], values: Json) -> tuple[Json, dict[str, str]]:
    """`state.values` and the errors by block id, after entering values that are keyed by label or block id."""
    labels = [block["label"]["text"] for block in blocks]
    if unknown := values.keys() - {*labels, *(block["block_id"] for block in blocks)}:
        raise LookupError(f"The modal has no input {sorted(unknown)}. It has {labels}.")
    state, errors = {}, {}
    for label, block in zip(labels, blocks, strict=True):
        element, block_id = block["element"], block["block_id"]
        untouched = element.get("initial_option") or element.get("initial_options") or initial_value(element)
        try:
            key, value = _entered(element, values.get(block_id, values.get(label, untouched)))
            if not value and not block.get("optional"):
                raise InvalidInput("Please complete this required field.")
            state[block_id] = {element["action_id"]: {"type": element["type"], key: value}}
        except InvalidInput as error:
            errors[block_id] = str(error)
    return state, errors


def _entered(element: Json, value: Any) -> tuple[str, Any]:
    kind = element["type"]
    if kind in _ONE_OPTION:
        return "selected_option", None if value in (None, "") else _option(element, value)
    if kind in _MANY_OPTIONS:
        wanted = element["options"] if value is True else [value] if isinstance(value, str) and value else value or []
        if len(wanted) > (most := element.get("max_selected_items", len(wanted))):
            raise InvalidInput(f"Select at most {most}.")
        return "selected_options", [_option(element, each) for each in wanted]
    text = "" if value is None else str(value)
    if kind == "datepicker":
        return "selected_date", _date(text) if text else None
    if not text.strip():
        return "value", None
    if kind == "number_input":
        return "value", _number(element, text.strip())
    if len(text) > (most := element.get("max_length", 3000)):
        raise InvalidInput(f"Enter at most {most} characters.")
    if len(text) < (least := element.get("min_length", 0)):
        raise InvalidInput(f"Enter at least {least} characters.")
    return "value", text


def _option(element: Json, wanted: Any) -> Json:
    options: list[Json] = element["options"]
    labels = [option["text"]["text"] for option in options]
    for names in (options, labels, [option["value"] for option in options]):
        if wanted in names:
            return options[names.index(wanted)]
    raise LookupError(f"There is no option {wanted!r}. The options are {labels}.")


def _date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise InvalidInput("Enter a valid date.") from None


def _number(element: Json, text: str) -> str:
    if not re.fullmatch(r"-?([0-9]+|[0-9]*\.[0-9]+)", text):
        raise InvalidInput("Enter a number.")
    if "." in text and not element["is_decimal_allowed"]:
        raise InvalidInput("Enter a whole number.")
    if Decimal(text) < Decimal(element.get("min_value", text)):
        raise InvalidInput(f"Enter a number that is {element['min_value']} or more.")
    if Decimal(text) > Decimal(element.get("max_value", text)):
        raise InvalidInput(f"Enter a number that is {element['max_value']} or less.")
    return text

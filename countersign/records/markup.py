"""Helpers for building HTML. Any text that is not marked as `Html` is escaped."""

import json
from html import escape

from countersign.text.invisible_characters import reveal_invisible


class Html(str):
    __slots__ = ()


def joined(*parts: str) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(reveal_invisible(part), False) for part in parts))


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """Build an HTML element, escaping its text and attributes. Pass `class_` for the attribute `class`."""
    listed = "".join(f' {key.rstrip("_")}="{escape(reveal_invisible(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{listed}>{joined(*children)}</{name}>")


def fields(*pairs: tuple[str, str]) -> Html:
    """Labels with their values. One with no value is left out."""
    rows = [joined(tag("dt", label), tag("dd", value)) for label, value in pairs if value]
    return tag("dl", *rows) if rows else Html()


def literal(value: object) -> Html:
    """Render a value in a `<code>` box, so that user text cannot be mistaken for the page's own."""
    return tag("code", value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False))


def literals(values: dict[str, object]) -> Html:
    return fields(*((name, literal(value)) for name, value in values.items()))

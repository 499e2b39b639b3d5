"""HTML in which text stays text: whatever is not marked as `Html` is escaped."""

import json
from html import escape

from countersign.text.invisible_characters import reveal_invisible


class Html(str):
    __slots__ = ()


def joined(*parts: str) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(reveal_invisible(part), False) for part in parts))


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """`class_` stands for `class`."""
    listed = "".join(f' {key.rstrip("_")}="{escape(reveal_invisible(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{listed}>{joined(*children)}</{name}>")


def fields(*pairs: tuple[str, str]) -> Html:
    """Labels with their values. One with no value is left out."""
    rows = [joined(tag("dt", label), tag("dd", value)) for label, value in pairs if value]
    return tag("dl", *rows) if rows else Html()


def literal(value: object) -> Html:
    """In a box, so that nobody's words can pass for the page's own."""
    return tag("code", value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False))


def literals(values: dict[str, object]) -> Html:
    return fields(*((name, literal(value)) for name, value in values.items()))

"""Operations on `Message`s: taking one out of an exception, listing choices, and hiding secrets in one."""

from collections.abc import Callable, Sequence

from countersign.text.i18n import Message, message


def reason_of(error: BaseException) -> str | Message:
    """Return the `Message` that an exception was raised with, or else its plain text."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else str(error)


def either(choices: Sequence[str]) -> str | Message:
    """Join one or more choices with "or"."""
    first, *rest = choices
    return message("{one} or {other}", one=first, other=either(rest)) if rest else first


def filtered(text: str | Message, clean: Callable[[str], str]) -> str | Message:
    """Apply a text filter, such as one that hides secrets, to plain text or to every value of a message.

    If the filter would still change the rendered English, as when a secret spans two values, the result is that
    English, filtered, as plain text.
    """
    if isinstance(text, str):
        return clean(text)
    cleaned = _with_clean_values(text, clean)
    return cleaned if clean(str(cleaned)) == str(cleaned) else clean(str(text))


def _with_clean_values(text: Message, clean: Callable[[str], str]) -> Message:
    values = dict(text.values)
    for name, value in values.items():
        if isinstance(value, Message):
            values[name] = _with_clean_values(value, clean)
        elif isinstance(value, str):
            values[name] = clean(value)
    return text.model_copy(update={"values": values})

"""Translation of the bot's own text, for whoever is about to read it.

`say` renders at once. `message` makes a `Message`, which can be stored or raised and is rendered when it is shown.
Both look the English up in the gettext catalog of the current reader's language, which `reading_as` sets.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from babel.messages.pofile import read_po
from pydantic import BaseModel, ConfigDict, StrictBool, StrictFloat, StrictInt, StrictStr, model_validator

LANGUAGES = ("en", "ko")
WORDS = "code"  # the gettext context of the names of events, states, modes and fields

_VERBATIM = "{text}"
_WORD = "@word"
_LOCALIZED = "@localized"

Localized = str | Mapping[str, str]
"""A text from the policy: one for everybody, or one for each language."""


@dataclass(frozen=True)
class Reader:
    """Whom a text is rendered for: their language, and the policy's titles."""

    language: str = "en"
    titles: Mapping[str, Localized] = field(default_factory=dict)


_ENGLISH = Reader()
_reader: ContextVar[Reader] = ContextVar("reader")
_fallback = _ENGLISH


def set_language(language: str) -> None:
    global _fallback
    _fallback = Reader(language)


def current_reader() -> Reader:
    return _reader.get(_fallback)


def language() -> str:
    return current_reader().language


@contextmanager
def reading_as(reader: Reader) -> Iterator[None]:
    """Render for this reader within the block, and in the tasks that it starts."""
    token = _reader.set(reader)
    try:
        yield
    finally:
        _reader.reset(token)


@cache
def catalog(language: str, context: str | None = None) -> Mapping[str, str]:
    """The translations into a language, by their English. English has none: it is the text in the code."""
    return {english: text for (within, english), text in _entries(language).items() if within == context}


@cache
def _entries(language: str) -> dict[tuple[str | None, str], str]:
    if language == "en":
        return {}
    with files("countersign.text").joinpath("languages", f"{language}.po").open("rb") as file:
        return {(each.context, str(each.id)): str(each.string) for each in read_po(file) if each.id and each.string}


def say(english: str, /, **values: object) -> str:
    """Render a text now, for the current reader. A value that is a `Message` is rendered for them too."""
    return _render(english, values, language())


def word_for(code: str) -> str:
    """The current reader's word for an event, a state, a mode or a field. English shows the code itself."""
    return catalog(language(), WORDS).get(code, code)


def in_language(text: Localized, language: str) -> str:
    """Pick a policy's text for a language. If it has none in that language, its first is used."""
    return text if isinstance(text, str) else text.get(language) or next(iter(text.values()), "")


class Message(BaseModel):
    """A text that is not rendered yet. `str()` gives English, and `told()` the current reader's language.

    The code is the English template. A plain string validates as a message that is shown as it stands.
    """

    model_config = ConfigDict(frozen=True)

    code: str
    values: "dict[str, StrictStr | StrictBool | StrictInt | StrictFloat | Message | None]" = {}

    @model_validator(mode="before")
    @classmethod
    def _from_plain_text(cls, given: Any) -> Any:
        return {"code": _VERBATIM, "values": {"text": given}} if isinstance(given, str) else given

    def told(self) -> str:
        return _render(self.code, self.values, language())

    def __str__(self) -> str:
        return _render(self.code, self.values, "en")

    def __bool__(self) -> bool:
        return bool(str(self))

    def __hash__(self) -> int:
        return hash((self.code, frozenset(self.values.items())))


def message(english: str, /, **values: object) -> Message:
    """Make a text to store or raise. A value that JSON cannot hold is kept as its `str()`."""
    return _message(english, values)


def verbatim(text: "str | Message") -> Message:
    """Wrap what a person or a tool wrote, which is never translated. A `Message` is returned as it is."""
    return text if isinstance(text, Message) else _message(_VERBATIM, {"text": text})


def joined(parts: Iterable[str | Message], separator: str = " ") -> Message:
    """Join messages and plain texts into one message, leaving out the empty ones."""
    values = {f"part{number}": part for number, part in enumerate(filter(None, parts))}
    return _message(separator.replace("{", "{{").replace("}", "}}").join(f"{{{name}}}" for name in values), values)


def word(code: str) -> Message:
    """`word_for`, to be rendered later."""
    return _message(_WORD, {"code": code})


def localized(text: Localized) -> Message:
    """A policy's own text, to be rendered later."""
    return verbatim(text) if isinstance(text, str) else _message(_LOCALIZED, text)


def told(text: str | Message) -> str:
    """Render a message for the current reader. Plain text is shown as it stands."""
    return text.told() if isinstance(text, Message) else text


def _message(code: str, values: Mapping[str, object]) -> Message:
    kept = (str, bool, int, float, Message, type(None))
    return Message.model_construct(
        code=code, values={name: value if type(value) in kept else str(value) for name, value in values.items()}
    )


def _render(code: str, values: Mapping[str, Any], language: str) -> str:
    if code == _WORD:
        return catalog(language, WORDS).get(values["code"], str(values["code"]))
    if code == _LOCALIZED:
        return in_language(values, language)
    shown = {
        name: _render(value.code, value.values, language) if isinstance(value, Message) else value
        for name, value in values.items()
    }
    return catalog(language).get(code, code).format(**shown)

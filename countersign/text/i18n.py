"""Translation of the bot's own text, for whoever is about to read it.

`say` renders at once. `message` makes a `Message`, which can be stored or raised and is rendered when it is shown.
Both look the English up in the gettext catalog of the current reader's language, which `reading_as` sets.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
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
_TITLE = "@title"

# Words to write in capitals. A short word with no vowel counts as an acronym too: CS, HR, SQL.
_ACRONYMS = re.compile(r"api|aws|c[efiot]o|ci|ciso|dba|eu|id|it|noc|pii|qa|sla|soc|sre|uk|[b-df-hj-np-tv-xz]{2,4}")
_NAME = re.compile(r"([\w -]+?)( \(v\d+\))?")  # a gate that has changed under a request is kept as `name (v1)`

Localized = str | Mapping[Any, str]
"""A text from the policy: one for everybody, or one for each language."""


@dataclass(frozen=True)
class Reader:
    """Whom a text is rendered for: their language, and the policy's titles."""

    language: str = "en"
    titles: Mapping[str, Localized] = field(default_factory=dict)

    def given_title(self, name: str) -> str | None:
        """The policy's title for a role, a gate, a fact or an argument, if it has one in this language."""
        given = self.titles.get(name, {})
        return given if isinstance(given, str) else given.get(self.language)

    def title_of(self, name: str) -> str:
        """A role's or a gate's title, or else its name tidied. An email or an expression is kept as it is."""
        if given := self.given_title(name):
            return given
        if not (parts := _NAME.fullmatch(name)):
            return name
        return (self.given_title(parts[1]) or self._tidied(parts[1])) + (parts[2] or "")

    def _tidied(self, name: str) -> str:
        if name in ("requester", "admins"):
            built_in = message("Requester") if name == "requester" else message("Admins")
            return _render(built_in.code, {}, self)
        words = [word.upper() if _ACRONYMS.fullmatch(word) else word for word in re.findall(r"[^ _-]+", name)]
        text = " ".join(words) or name
        return text[0].upper() + text[1:]


_ENGLISH = Reader()
_reader: ContextVar[Callable[[], Reader]] = ContextVar("reader", default=lambda: _ENGLISH)


def set_reader(reader: Callable[[], Reader]) -> None:
    """Like `reading_as`, for the rest of the current task. Other tasks that are running keep their own reader."""
    _reader.set(reader)


def current_reader() -> Reader:
    return _reader.get()()


def language() -> str:
    return current_reader().language


@contextmanager
def reading_as(reader: Reader | Callable[[], Reader]) -> Iterator[None]:
    """Render for this reader within the block, and in the tasks that it starts.

    A function is asked at each text, so it can follow a policy that changes, or a person who is not yet looked up.
    """
    token = _reader.set(reader if callable(reader) else lambda: reader)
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
    return _render(english, values, current_reader())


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
        return _render(self.code, self.values, current_reader())

    def __str__(self) -> str:
        return _render(self.code, self.values, Reader("en", current_reader().titles))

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


def title(name: str) -> Message:
    """A role's or a gate's title, to be rendered later."""
    return _message(_TITLE, {"name": name})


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


def _render(code: str, values: Mapping[str, Any], reader: Reader) -> str:
    language = reader.language
    if code == _TITLE:
        return reader.title_of(values["name"])
    if code == _WORD:
        return catalog(language, WORDS).get(values["code"], str(values["code"]))
    if code == _LOCALIZED:
        return in_language(values, language)
    shown = {
        name: _render(value.code, value.values, reader) if isinstance(value, Message) else value
        for name, value in values.items()
    }
    return catalog(language).get(code, code).format(**shown)

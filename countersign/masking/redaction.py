"""Hides the credentials in a call's arguments, and wherever they are repeated. Restores them after an edit."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from countersign.masking.credentials import SHORTEST, Span, find, find_in_field, is_an_operand, is_random

HIDDEN = "[hidden]"

_RUN = re.compile(r"\\[nrt]|[A-Za-z0-9]+")
_DECODES = re.compile(r"base(?:32|64) +(?:-\w*[dD]|--decode)|xxd +(?:-\w+ +){0,3}-r|b64decode|\batob\(|FromBase64")
_EXECUTES = re.compile(r"\| *(?:sudo +)?(?:\w{0,4}sh|python\d?|perl|node|xargs)\b|\b(?:eval|exec|iex|source)\b|sh +-c")
# A variable that is read, unless it is handed straight on as a credential.
_VARIABLE = re.compile(
    r"((?i:bearer |basic |token |(?:token|key|secret|password)[=: ] ?|(?<= )-[up] )['\"]?)?"
    r"(?:\$\{?!?|\$env:|%|printenv +|(?:environ|getenv|env|ENV)(?:\.get)?[.\[(]['\"]?)(\w+)"
)


class CannotRestore(Exception):
    """An edit moved or copied a placeholder, or would put a hidden credential on show."""


@dataclass(frozen=True)
class _Found:
    value: str
    label: tuple[str, ...]  # the fields that it is in, and the word before it
    setting: str  # its line, or the record that it is a field of


class Redaction:
    """A JSON value with its credentials hidden. Treat `shown` as read-only, since it is cached."""

    def __init__(self, value: Any, beside: str = "") -> None:
        """Find and hide the credentials in `value`. `beside` is related text that may read its variables or
        execute it.
        """
        self._text = text = "\n".join([*_texts(value), beside])
        self._may_be_code = bool(_DECODES.search(text) and _EXECUTES.search(text))
        self._variables = {
            read[2] for read in _VARIABLE.finditer(text) if not read[1] or is_an_operand(text, read.start())
        }
        self._real = value
        self._found: list[_Found] = []
        self.shown = self._hide(value, (), "", "")
        self._index = _indexed({each.value for each in self._found if len(each.value) >= SHORTEST} - {HIDDEN})
        if self._index:
            # What an argument also uses openly, as a path for example, must stay readable in titles and facts.
            in_the_open = {value for _, value in _occurrences("\n".join(_texts(self.shown)), self._index)}
            self._index = _indexed({each for values in self._index.values() for each, _ in values} - in_the_open)

    def conceal(self, text: str, only_random: bool = False) -> str:
        """The text without these credentials. `only_random` spares those that could be ordinary words."""
        if not (text and self._found):
            return text
        found = [(at, value) for at, value in _occurrences(text, self._index) if not only_random or is_random(value)]
        return _replaced(text, [Span(at, at + len(value)) for at, value in found])

    def hide_alike(self, other: Any) -> Any:
        """Hide the credentials in a related value, such as a diff, taking these arguments into account as its
        context.
        """
        return Redaction(other, beside=self._text if self._variables or self._may_be_code else "").shown

    def restore(self, edited: dict[str, Any]) -> dict[str, Any]:
        """An edited copy of `shown`, with each placeholder's credential back. Raises `CannotRestore`."""
        if all(each.value == HIDDEN for each in self._found):
            return edited
        # A field that was not touched needs no guess at which placeholder is which.
        same = {name for name, value in edited.items() if name in self.shown and repr(value) == repr(self.shown[name])}
        restored = {
            name: self._real[name] if name in same else self._restore(value, (name,), _record(edited))
            for name, value in edited.items()
        }
        typed, on_show = ("\n".join(_texts(each)) for each in (edited, redaction_of(restored).shown))
        if len(_occurrences(on_show, self._index)) > len(_occurrences(typed, self._index)):
            raise CannotRestore
        return restored

    def _hide(self, value: Any, path: tuple[str, ...], name: str, record: str) -> Any:
        if isinstance(value, str):
            spans = [] if self._may_be_code else find_in_field(name, value)
            spans = [span for span in spans if span.variable not in self._variables]
            shown = _replaced(value, spans)
            if HIDDEN in shown:
                real = [(span.start, value[span.start : span.end]) for span in spans]
                real += [(match.start(), HIDDEN) for match in re.finditer(re.escape(HIDDEN), value)]
                places = zip(sorted(real), _placeholders(shown, path, record), strict=False)
                self._found += [_Found(each, *place) for (_, each), place in places]
            return shown
        if isinstance(value, list | tuple):
            flags = [each if isinstance(each, str) and re.fullmatch(r"--[\w-]+", each) else name for each in value]
            return [self._hide(each, path, flag, record) for flag, each in zip([name, *flags], value, strict=False)]
        if isinstance(value, dict):
            record = _record(value)
            inside = {
                key: self._hide(each, (*path, str(key)), _name_of(key, value), record) for key, each in value.items()
            }
            renamed = {self._hide(key, (*path, ""), "", "") if path else key: each for key, each in inside.items()}
            return renamed if len(renamed) == len(value) else inside  # no entry may vanish
        return value

    def _restore(self, value: Any, path: tuple[str, ...], record: str) -> Any:
        if isinstance(value, str) and HIDDEN in value:
            first, *pieces = value.split(HIDDEN)
            places = _placeholders(value, path, record)
            return first + "".join(self._behind(*place) + piece for place, piece in zip(places, pieces, strict=True))
        if isinstance(value, list):
            return [self._restore(each, path, record) for each in value]
        if isinstance(value, dict):
            keys = [self._restore(key, (*path, ""), "") for key in value]
            fields = zip(keys, value.values(), strict=True)
            return {key: self._restore(each, (*path, key), _record(value)) for key, each in fields}
        return value

    def _behind(self, label: tuple[str, ...], setting: str) -> str:
        alike = [each for each in self._found if each.label == label]
        for candidates in (alike, [each for each in alike if each.setting == setting]):
            if len({each.value for each in candidates}) == 1:
                return candidates[0].value
        raise CannotRestore


def redaction_of(value: Any) -> Redaction:
    """Return the `Redaction` of a JSON value. It is cached, since drawing one card asks for it many times."""
    return _redaction_of_json(json.dumps(value))


@lru_cache(maxsize=64)
def _redaction_of_json(text: str) -> Redaction:
    return Redaction(json.loads(text))


def hide_credentials(text: str) -> str:
    """Hide anything that looks like a credential in free text. For a call's arguments, use `redaction_of`."""
    return _replaced(text, find(text))


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value, with each text in it changed."""
    if isinstance(value, dict):
        return {name: map_texts(each, change) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def is_redaction_of(shown: Any, real: Any) -> bool:
    """Whether hiding credentials in `real` could give `shown`, by today's rules or those of another release."""
    if shown == real:
        return True
    if isinstance(shown, list) and isinstance(real, list):
        return len(shown) == len(real) and all(map(is_redaction_of, shown, real))
    if isinstance(shown, dict) and isinstance(real, dict):
        return is_redaction_of(*([list(pair) for pair in each.items()] for each in (shown, real)))
    if not (isinstance(shown, str) and isinstance(real, str) and HIDDEN in shown):
        return False
    first, *pieces = shown.split(HIDDEN)
    position = len(first)
    for number, piece in enumerate(pieces, 1):
        start = len(real) - len(piece) if number == len(pieces) else real.find(piece, position + 1)
        evaluated = r"[$`;|&<>()\s]" if first else r"[$`;|&<>()\n]"  # a whole password may have spaces
        if start <= position or not real.startswith(piece, start) or re.search(evaluated, real[position:start]):
            return False
        position = start + len(piece)
    return real.startswith(first)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(each)


def _name_of(key: object, fields: dict[Any, Any]) -> str:
    """The name of a field. In {"name": "API_KEY", "value": …}, that of the value is API_KEY."""
    labels = [fields.get(name) for name in ("name", "Name", "key", "Key")] if key in ("value", "Value") else []
    return next((label for label in labels if isinstance(label, str)), str(key))


def _record(fields: dict[Any, Any]) -> str:
    """Return the identifying fields of an object in a list, which tell it from the others even when redacted."""
    names = ("name", "Name", "key", "Key", "id", "host", "user", "username")
    return repr([fields[name] for name in names if name in fields])[:400]


def _placeholders(shown: str, path: tuple[str, ...], record: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield what identifies each placeholder: its label (field path and preceding word), and its record and line."""
    run = 0  # of placeholders that follow each other, as the lines of a private key do
    for match in re.finditer(re.escape(HIDDEN), shown):
        before = shown[max(0, match.start() - 200) : match.start()]
        word = "".join(before.split()[-1:]).rpartition(HIDDEN)
        run = run + 1 if word[1] else 0
        line = before.rpartition("\n")[2] + shown[match.start() : match.end() + 200].partition("\n")[0]
        yield (*path, word[2], str(run)), record + line


def _indexed(values: set[str]) -> dict[str, list[tuple[str, int]]]:
    """Index values by their longest alphanumeric run, so that one pass over a text finds all of them."""
    index = defaultdict(list)
    for value in sorted(values, key=len, reverse=True):
        if longest := max(_RUN.finditer(value), key=lambda run: len(run[0]), default=None):
            index[longest[0]].append((value, longest.start()))
        else:
            index[""].append((value, 0))
    return dict(index)


def _occurrences(text: str, index: dict[str, list[tuple[str, int]]]) -> list[tuple[int, str]]:
    found = [(match.start(), value) for value, _ in index.get("", ()) for match in re.finditer(re.escape(value), text)]
    for run in _RUN.finditer(text) if index else ():
        for value, offset in index.get(run[0], ()):
            if run.start() >= offset and text.startswith(value, run.start() - offset):
                found.append((run.start() - offset, value))
    return found


def _replaced(text: str, spans: list[Span]) -> str:
    pieces, position = [], 0
    for span in sorted(spans):
        pieces += [text[position : span.start], HIDDEN] if span.start >= position else []
        position = max(position, span.end)
    return "".join([*pieces, text[position:]])

"""What a regular expression's syntax tree tells: whether it is anchored, and which texts would be hardest for it."""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from re import _parser  # type: ignore[attr-defined]
from string import punctuation
from typing import Any

from countersign.text import patterns, schema_patterns

PROBE_LENGTH = 2000  # a long message. At this length, a pattern that is merely quadratic still finishes
MOST_PROBES = 50
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_MEMBERS = {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " ", "CATEGORY_NOT_WORD": " "}  # the other classes hold "a"

Sequence = Any  # of (operation, argument), as `re` parses a pattern


def is_anchored(pattern: str) -> bool:
    """Whether every alternative begins with `^` or `\\A`. Under `(?m)`, `^` would promise the start of each line."""
    return _is_anchored(_parsed(pattern)) and not re.search(r"\(\?[a-z]*m[a-z-]*[:)]", pattern)


@lru_cache(maxsize=1024)
def is_slow(pattern: str, anywhere: bool) -> bool:
    """Whether it runs out of time on a text that goes round one of its repeats many times, and then does not fit."""
    compiled = patterns.Pattern(pattern)
    return _runs_out_of_time(compiled.search if anywhere else compiled.match, _parsed(pattern))


@lru_cache(maxsize=1024)
def is_slow_in_a_schema(pattern: str) -> bool:
    """The texts are made from a likeness that `re` can parse, and tried on the pattern itself."""
    likeness = re.sub(r"\\[pP]\{[^}]*\}", r"\\w", re.sub(r"\(\?<\w+>", "(", pattern))
    return _runs_out_of_time(partial(schema_patterns.search, pattern), _parsed(likeness))


def _runs_out_of_time(attempt: Callable[[str], object], shape: Sequence) -> bool:
    misfit = "!\n\0" + "".join(mark * 2 for mark in punctuation)
    try:
        for lead_in, unit in islice(dict.fromkeys(_loops(shape, "")), MOST_PROBES):
            attempt(lead_in + unit * max(PROBE_LENGTH // len(unit), 1) + misfit)
    except patterns.Unfinished:
        return True
    except re.error:  # it parses and does not compile, which validation reports
        return False
    return False


def _parsed(pattern: str) -> Sequence:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parser.parse(pattern)
    except (re.error, OverflowError, RecursionError):  # a tool's schema may hold anything
        return []


def _is_anchored(sequence: Sequence) -> bool:
    if not sequence:
        return False
    operation, argument = sequence[0]
    if operation.name == "AT":
        return argument.name in ("AT_BEGINNING", "AT_BEGINNING_STRING")
    return operation.name in ("SUBPATTERN", "BRANCH") and all(map(_is_anchored, _inner(operation.name, argument)))


def _inner(operation: str, argument: Any) -> list[Sequence]:
    if operation in (*_REPEATS, "SUBPATTERN", "ASSERT", "ASSERT_NOT"):
        return [argument[-1]]
    if operation == "ATOMIC_GROUP":
        return [argument]
    return list(argument[1]) if operation == "BRANCH" else []


def _loops(sequence: Sequence, lead_in: str) -> Iterator[tuple[str, str]]:
    """For each repeat, a text that leads up to it and a text that goes round it once."""
    for operation, argument in sequence:
        for part in _inner(operation.name, argument):
            if operation.name in _REPEATS and argument[1] > 1 and (unit := _shortest(part)):
                yield lead_in, unit
            yield from _loops(part, lead_in)
        lead_in += _shortest([(operation, argument)])


def _shortest(sequence: Sequence) -> str:
    """A short text that is likely to fit."""
    text = ""
    for operation, argument in sequence:
        match operation.name:
            case "LITERAL":
                text += chr(argument)
            case "RANGE":
                text += chr(argument[0])
            case "CATEGORY":
                text += _MEMBERS.get(argument.name, "a")
            case "ANY" | "NOT_LITERAL" | "NEGATE":
                text += "a"
            case "IN":
                text += _shortest(argument[:1])
            case "SUBPATTERN" | "ATOMIC_GROUP" | "BRANCH":
                text += _shortest(_inner(operation.name, argument)[0])
            case name if name in _REPEATS:
                text += _shortest(argument[-1]) * min(argument[0], PROBE_LENGTH)
    return text[:PROBE_LENGTH]

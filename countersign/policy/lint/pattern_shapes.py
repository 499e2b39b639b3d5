"""Tells whether a regular expression is anchored, and whether it runs out of time on a text made to be hard for it."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from string import printable, punctuation

from countersign.policy.lint.pattern_syntax import Term, parse
from countersign.text import patterns, schema_patterns

PROBE_LENGTH = 2000  # a long message. At this length, a pattern that is merely quadratic still finishes
MOST_PROBES = 50
_ZERO_WIDTH = ("^", "$", r"\A", r"\Z", r"\b", r"\B")


def is_anchored(pattern: str) -> bool:
    """Whether every alternative begins with `^` or `\\A`. False under `(?m)`, where `^` is the start of any line."""
    return _is_anchored(parse(pattern)) and not re.search(r"\(\?[a-z]*m[a-z-]*[:)]", pattern)


@lru_cache(maxsize=1024)
def is_slow(pattern: str, anywhere: bool) -> bool:
    """Return True if the pattern times out on a probe: text that matches one repeat many times, and then fails."""
    compiled = patterns.Pattern(pattern)
    return _runs_out_of_time(compiled.search if anywhere else compiled.match, pattern)


@lru_cache(maxsize=1024)
def is_slow_in_a_schema(pattern: str) -> bool:
    """Like `is_slow`, for the ECMAScript pattern of a JSON Schema."""
    return _runs_out_of_time(partial(schema_patterns.search, pattern), pattern)


def _runs_out_of_time(attempt: Callable[[str], object], pattern: str) -> bool:
    misfit = "!\n\0" + "".join(mark * 2 for mark in punctuation)
    try:
        for prefix, unit in islice(dict.fromkeys(_loops(parse(pattern), "")), MOST_PROBES):
            attempt(prefix + unit * max(PROBE_LENGTH // len(unit), 1) + misfit)
    except patterns.Unfinished:
        return True
    except (re.error, OverflowError, RecursionError):  # it does not compile, which validation reports
        return False
    return False


def _is_anchored(term: Term) -> bool:
    if term.is_lookaround or term.is_loop or not term.least:
        return False
    if term.alternatives:
        return all(terms and _is_anchored(terms[0]) for terms in term.alternatives)
    return term.source in ("^", r"\A")


def _loops(term: Term, prefix: str) -> Iterator[tuple[str, str]]:
    """Yield, for each repeat in a term, a text that leads up to it and a text that goes round it once."""
    if term.is_loop and (unit := _sample(term)):
        yield prefix, unit
    for terms in term.alternatives:
        so_far = prefix
        for each in terms:
            yield from _loops(each, so_far)
            so_far += _shortest(each)


def _shortest(term: Term) -> str:
    """Return a short text that is likely to match a term, with its repeat."""
    return (_sample(term) * min(term.least, PROBE_LENGTH))[:PROBE_LENGTH]


def _sample(term: Term) -> str:
    """Return a short text that is likely to match a term once."""
    if term.is_lookaround or term.source in _ZERO_WIDTH:
        return ""
    if term.alternatives:
        return "".join(map(_shortest, term.alternatives[0]))[:PROBE_LENGTH]
    return _character_for(term.source)


@lru_cache(maxsize=1024)
def _character_for(source: str) -> str:
    """Return a character that matches a literal, an escape or a class, or "a" if none is found."""
    if len(source) == 1:
        return "a" if source == "." else source
    first = re.match(r"\[(\\.|[^^\\])", source)  # a class's first member is the likeliest to overlap its neighbours
    escaped = "".join(
        chr(int(code, 16)) for code in re.findall(r"(?<=\\u)[0-9a-fA-F]{4}|(?<=\\x)[0-9a-fA-F]{2}", source)
    )
    candidates = (_character_for(first[1]) if first else "") + "a1 " + escaped + source + printable
    with suppress(re.error), warnings.catch_warnings(action="ignore"):
        if found := re.search(source[:200], candidates):  # one character, so it cannot be slow
            return found[0]
    return "a"

"""A small parser of regular expressions, for the lints. It finds their groups, alternatives and repeats.

It validates nothing, and gives some tree for any text. `re` has no public syntax tree.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

_TOKEN = re.compile(
    r"""
      (?P<ignored> \(\?\#[^)]*\) | \(\?[aiLmsux]+\) )
    | (?P<lookaround> \(\?<?[=!] )
    | (?P<group> \( (?: \?P?<\w+> | \?[aiLmsux-]*: | \?> | \?\(\w+\) )? )
    | (?P<repeat> [*+?] | \{ (?=[\d,]) (?P<least>\d{0,9}) (?P<comma>,?) (?P<most>\d{0,9}) \} ) [?+]?
    | \[ \^? \]? (?: \\. | [^\]\\] )* \]
    | \\ (?: x[0-9a-fA-F]{2} | u[0-9a-fA-F]{4} | U[0-9a-fA-F]{8} | [NpP]\{[^}]*\} | . )
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_MAX_DEPTH = 100


@dataclass(frozen=True)
class Term:
    """One element of a pattern, with its repeat: a character, a class, an anchor, or a group of `alternatives`."""

    source: str
    alternatives: tuple[tuple["Term", ...], ...] = ()
    is_lookaround: bool = False
    least: int = 1
    is_loop: bool = False  # it may match more than once


def parse(pattern: str) -> Term:
    """Return a whole pattern as one group."""
    return Term("", _alternatives(_tokens(pattern), 0))


def _tokens(pattern: str) -> Iterator[re.Match[str]]:
    is_verbose, position = bool(re.match(r"(\(\?[a-zL]+\))*\(\?[a-zL]*x[a-zL]*\)", pattern)), 0
    while token := _TOKEN.match(pattern, position):
        position = token.end()
        if is_verbose and token[0] == "#":
            position = (pattern + "\n").index("\n", position)
        elif not token["ignored"] and not (is_verbose and token[0].isspace()):
            yield token


def _alternatives(tokens: Iterator[re.Match[str]], depth: int) -> tuple[tuple[Term, ...], ...]:
    """Read up to the `)` that ends the current group."""
    found: list[list[Term]] = [[]]
    for token in tokens:
        terms = found[-1]
        if token[0] == ")":
            break
        if token[0] == "|":
            found.append([])
        elif (token["group"] or token["lookaround"]) and depth < _MAX_DEPTH:
            terms.append(Term(token[0], _alternatives(tokens, depth + 1), bool(token["lookaround"])))
        elif token["repeat"] and terms:
            terms[-1] = _repeated(terms[-1], token)
        else:
            terms.append(Term(token[0]))
    return tuple(map(tuple, found))


def _repeated(term: Term, token: re.Match[str]) -> Term:
    if (sign := token["repeat"]) in ("*", "+", "?"):
        return replace(term, least=int(sign == "+"), is_loop=sign != "?")
    most = token["most"] if token["comma"] else token["least"]
    return replace(term, least=int(token["least"] or 0), is_loop=not most or int(most) > 1)

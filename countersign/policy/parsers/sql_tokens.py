"""Tokenizes and parses SQL with sqlglot, refusing any text that a database might tokenize differently."""

import logging
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from countersign.policy.expressions import CannotEvaluate
from countersign.policy.parsers.sql_words import Dialect
from countersign.text.i18n import message

logging.getLogger("sqlglot").disabled = True  # its warnings quote the statement

_READS_PER_TOKEN = 1000  # ordinary SQL takes about 20. The parser backtracks, and some nestings would take it hours
# Excludes nested comments, which only some databases support, and MySQL's /*! … */, which it executes.
_SPACE_AND_COMMENTS = r"(?:[ \t\r\n]|--{after_dashes}[^\n]*|/\*(?!M?!|\+)(?:(?!/\*|\*/).)*+\*/)*+"


def statements_in(text: str, dialect: Dialect) -> list[list[Token]]:
    tokens: list[Token] = _tokenizer(dialect)(dialect).tokenize(text)
    if not _splits_one_way(text, tokens, dialect):
        raise CannotEvaluate(message("the SQL has a comment, an escape or a character that can be read in two ways"))
    runs = groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON)
    return [list(run) for is_semicolon, run in runs if not is_semicolon]


def tree_of(statement: list[Token], text: str, dialect: Dialect) -> exp.Expr:
    allowance = iter(range(_READS_PER_TOKEN * len(statement)))
    parser = sqlglot.Dialect.get_or_raise(dialect).parser()
    [tree] = parser.parse([_CountedToken(token, allowance) for token in statement], text)
    assert isinstance(tree, exp.Expr)
    return tree


def _splits_one_way(text: str, tokens: list[Token], dialect: Dialect) -> bool:
    # Whether a backslash escapes a quote is a setting of the server. Only some end a comment at a lone CR.
    if re.search(r"\\'|\r(?!\n)|\x00", text) or (dialect == "mysql" and '\\"' in text):
        return False
    filler = re.compile(_SPACE_AND_COMMENTS.format(after_dashes=r"(?=[ \t\r\n])" * (dialect == "mysql")), re.DOTALL)
    position = 0
    for token in tokens:
        with_next_character = text[token.start : token.end + 2]
        swallows_a_comment = re.match(r"[^\w'\"`$\[]*(/\*|--)", with_next_character)  # as the operator ||/ can
        if swallows_a_comment or not filler.fullmatch(text[position : token.start]):
            return False
        position = token.end + 1
    return bool(filler.fullmatch(text[position:]))


@cache
def _tokenizer(dialect: Dialect) -> Any:
    """Return a tokenizer class that reads on after EXPLAIN or SHOW, where sqlglot's takes the rest for a string."""
    return type("Tokenizer", (sqlglot.Dialect.get_or_raise(dialect).tokenizer_class,), {"COMMANDS": set()})


class _CountedToken(Token):
    """A token that takes one from an allowance whenever its type is read, and raises when that is used up.

    This stops a parser that backtracks without end. sqlglot's own `max_nodes` misses attempts that make no node.
    """

    def __init__(self, token: Token, allowance: Iterator[int]) -> None:
        self._allowance = allowance
        super().__init__(token.token_type, token.text, token.line, token.col, token.start, token.end, token.comments)

    @property
    def token_type(self) -> TokenType:
        if next(self._allowance, None) is None:
            raise RecursionError
        return self._type

    @token_type.setter
    def token_type(self, value: TokenType) -> None:
        self._type = value

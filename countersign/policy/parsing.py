"""Parses an expression with rule-engine, and explains its syntax errors."""

import re
import warnings
from contextlib import suppress
from decimal import localcontext
from functools import lru_cache
from typing import Any

from rule_engine import Context, DataType, Rule, ast, errors  # type: ignore[import-untyped]

from countersign.policy.evaluator import ARITHMETIC, ENGINE, Evaluator
from countersign.policy.expression_nodes import children
from countersign.policy.strict_operators import CannotEvaluate, composed
from countersign.text import patterns
from countersign.text.i18n import Message, message

_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
# A string literal, or a token that must not be mistaken for one: bytes, a date, a duration, a name or a comment.
_TOKEN = re.compile(rf"(?P<string>[rs]?(?:{_QUOTED}))|[bdt](?:{_QUOTED})|\$?[A-Za-z_]\w*|#.*")
_PLACEHOLDER = "_string_literal_"

# Common mistakes, by how they look outside an expression's strings, with the advice for each.
_MISTAKES = [
    (r"[“”‘’]", message("Use straight quotes, not curly ones.")),
    (r"[\"']", message("A quote is not closed. If the text holds a #, put the whole expression in quotes.")),
    (r"\d,\d{3}\b|\d_\d", message("Write numbers without separators: 50000, not 50,000.")),
    (
        r"&&|\|\||!(?![=~])|\b(AND|OR|NOT|IN|And|Or|Not)\b",
        message("Write `and`, `or`, `not` and `in`, in lower case."),
    ),
    (r"=>|=<|<>|[≥≤≠]", message("The comparisons are ==, !=, <, <=, > and >=.")),
    (r"(?<![=!<>])=(?![=~])", message("To compare, write == rather than =.")),
    (r"\d\s?[^\W\d](?<![aoif])|[$₩€£]\s?\d", message("Write numbers in full, with no unit or currency.")),
    (r"[^\x00-\x7f]", message('Put text in quotes. For an argument with such a name, write args["name"].')),
]


@lru_cache(maxsize=8192)
def parse(expression: str) -> Any:
    """Return rule-engine's `Statement` for an expression, or raise `CannotEvaluate` with what to change."""
    if not expression.strip():
        raise CannotEvaluate(message("The expression is blank."))
    text = composed(expression)
    try:
        with localcontext(ARITHMETIC):
            if "~" not in text:
                return Rule(text, ENGINE).statement
            _try_constant_patterns(text)
            with warnings.catch_warnings(action="ignore"):  # `re` warns of patterns such as `[[a]`
                return Rule(text, ENGINE).statement
    except patterns.Unfinished as why:
        raise CannotEvaluate(message("The expression cannot be worked out: {why}.", why=why.args[0])) from None
    except Exception as error:  # the parser evaluates constants, so this may be any error
        code = re.sub(_QUOTED, " ", expression)
        advice = next((advice for pattern, advice in _MISTAKES if re.search(pattern, code)), None)
        raise CannotEvaluate(advice or _syntax_error(error)) from None


def _try_constant_patterns(text: str) -> None:
    """Run an expression's constant patterns under the time limit. Raises `patterns.Unfinished` if one exceeds it.

    rule-engine's parser compiles constant patterns, and matches them against constant texts, with no limit. So this
    parses a copy in which each string is a name, which the parser cannot evaluate, and does that work first.
    """
    strings: dict[str, str] = {}

    def as_name(token: re.Match[str]) -> str:
        if not token["string"]:
            return token[0]
        name = f"{_PLACEHOLDER}{len(strings)}"
        strings[name] = Rule(token[0], ENGINE).statement.expression.value
        return f"({name})"

    def type_of(name: str) -> Any:
        return DataType.STRING if name in strings else DataType.UNDEFINED

    def visit(node: Any) -> None:
        for child in children(node):
            visit(child)
        if isinstance(node, ast.FuzzyComparisonExpression):
            with suppress(CannotEvaluate, patterns.error):  # it is not constant, or the parser will report it
                if isinstance(pattern := Evaluator(strings).value(node.right), str):
                    patterns.compile(pattern)
                    Evaluator(strings).value(node)

    try:
        copy = Rule(_TOKEN.sub(as_name, text), Context(type_resolver=type_of, default_timezone="utc"))
    except errors.RuleSyntaxError:  # the original has it too, and its parser stops there before it evaluates anything
        return
    visit(copy.statement.expression)


def _syntax_error(error: Exception) -> Message:
    if isinstance(error, errors.RuleSyntaxError) and error.token:
        return message(
            "The expression cannot be read from `{token}`, character {position}.",
            token=str(error.token.value)[:20],
            position=error.token.lexpos + 1,
        )
    if isinstance(error, errors.RuleSyntaxError) and error.message.startswith("syntax error at"):
        return message("The expression ends too soon.")
    why = error.message if isinstance(error, errors.EngineError) else message("it cannot be worked out")
    return message("The expression is not valid: {why}.", why=why)

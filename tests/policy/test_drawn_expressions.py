"""Expressions keep the meaning that they had in release 632b522, when rule-engine evaluated them."""

import random
from datetime import UTC, datetime
from pathlib import Path

import pytest

from countersign.policy.expressions import CannotEvaluate, check_syntax, evaluate
from countersign.policy.moment import MOMENT, Moment
from tests.policy.drawn_expressions import NAMES, draw
from tests.text.test_patterns import NESTED, SENTENCE

# What that release's evaluator gave for the draws of seed 23, in order. `-` is "cannot be evaluated".
ANSWERS = Path(__file__).with_name("drawn_answers.txt").read_text(encoding="utf-8").splitlines()


def answer(expression):
    try:
        return repr(evaluate(expression, {**NAMES, MOMENT: Moment(datetime(2026, 5, 6, 7, 8, tzinfo=UTC))}))
    except CannotEvaluate:
        return "-"


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")  # of `{"a": 1}.a`, and of `\d`
def test_each_drawn_expression_has_the_value_that_it_had():
    dice = random.Random(23)
    expected = [(draw(dice), recorded) for recorded in ANSWERS]
    assert [(expression, answer(expression)) for expression, _ in expected] == expected


@pytest.mark.parametrize(
    "expression",
    [
        f'x or ("{SENTENCE}" + "!").as_lower !~~ "" + r"{NESTED}"',
        f"""[x for x in items if ('a' =~ 'a' ? '{SENTENCE}' : x) =~ r'{NESTED}']""",
        f'b"{SENTENCE}".decode("ascii") =~ [r"{NESTED}"][0]',
    ],
)
def test_a_slow_match_between_constants_is_stopped_wherever_it_stands(expression):
    with pytest.raises(ValueError, match="ran out of time"):
        check_syntax(expression)

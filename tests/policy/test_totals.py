import pytest

from countersign.policy.lint.against_tools import check_against_tools
from countersign.policy.lint.examples import failing_tests
from countersign.policy.tool_spec import ToolSpec
from countersign.policy.totals import UNPLACED, Earlier, Sum, basis_of
from countersign.settings.errors import ConfigError
from tests.policy.test_against_tools import NUMBER, TEXT, policy, said, takes, when

SPECS = {
    spec.name: spec
    for spec in [
        ToolSpec("pay", "", takes(amount=NUMBER, to=TEXT, pin=NUMBER)),
        ToolSpec("credit", "", takes(amount=NUMBER, to=TEXT)),
        ToolSpec("gift", "", takes(value=NUMBER, email=TEXT, count=NUMBER)),
    ]
}
OVER = when("week.amount > 5", "pay, credit")


def week(terms="per: to, hours: 168, tools: credit", rules="", others=""):
    return f"tools:\n  pay: {{totals: {{week: {{{terms}}}}}, {rules}}}\n  {others}\n"


def mistakes(text):
    try:
        return check_against_tools(policy(text), SPECS, all_up=True)
    except ConfigError as error:
        return error.problems


def test_a_listed_tool_sees_the_total():
    assert not mistakes(week(others="credit: {show: [week.count], title: '{week.amount}'}") + OVER)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (week("per: to"), 5, "`hours`"),
        (week("hours: 0"), 5, "hours"),
        (week("hours: 1, per: too"), 5, "Did you mean `to`?"),
        (week("hours: 1, per: last_24h.count"), 5, "`last_24h`"),
        (week("hours: 1, tools: [credt]"), 5, "Did you mean `credit`?"),
        (week("hours: 1, tools: ['cr*']"), 5, "not a glob"),
        (week("hours: 1, per: to, tools: gift"), 5, "or a total `week` with its own `per`"),
        (week().replace("week", "amount"), 5, "`amount` is an argument of `pay`"),
        (week().replace("week", "requester"), 5, "Give the total another"),
        (week(others="credit: {facts: {week: {expr: to}}}"), 5, "`week` is a fact of `credit`"),
        (week(others="credit: {totals: {week: {hours: 24}}}"), 6, "`pay` has another total `week`"),
        (week() + when("week.amont > 5"), 7, "Did you mean `amount`?"),
        (week("hours: 1, tools: gift") + when("week.amount > 5"), 7, "would leave out `gift`"),
        (week("hours: 1, tools: gift") + when("week.count > 5"), 7, "the sum of `count` in `gift`"),
        (week("hours: 1", "secret: pin, show: week.pin"), 5, "`pin`, which is `secret`"),
    ],
)
def test_a_mistake_gets_its_line_and_the_fix(text, line, words):
    found = mistakes(text)
    assert words in said(found) and found[0].line == line


@pytest.mark.parametrize(
    ("test", "failure"),
    [
        ("args: {amount: 1}, facts: {week: {amount: 6}}, expect: {outcome: review}", ""),
        ("args: {amount: 5, to: a}, expect: {outcome: run}", ""),
        ("args: {amount: 5}, expect: {outcome: run}", "`to` is missing"),
        ("facts: {week: {amont: 6}}, expect: {outcome: run}", "Did you mean `amount`?"),
        ("facts: {week: 6}, expect: {outcome: run}", "must be made of"),
    ],
)
async def test_a_policys_test_can_give_a_totals_figures(test, failure):
    told = said(await failing_tests(policy(f"{week()}{OVER}tests: [{{name: t, tool: credit, {test}}}]"), SPECS))
    assert failure in told and bool(told) == bool(failure)


def test_sums_are_decimal_and_leave_out_truth_values_and_secrets():
    earlier = Earlier(Sum.of({"amount": 0.1, "pin": 7, "is_gift": True}), secret={"pin"})
    assert earlier.figures({"amount": 0.2, "note": "3"}) == {"amount": 0.3, "count": 2}


def test_a_call_that_could_be_anybodys_lowers_nobodys_total():
    entry = basis_of(policy(week()), "pay", "week").entry({"amount": -5}, {"to": None})
    assert (entry.key, entry.adds) == (UNPLACED, Sum.of({"amount": 0}))


def test_calls_are_filed_again_only_if_what_per_reads_has_changed():
    def digest(first, other):
        facts = f"facts: {{first: {{expr: {first}}}, other: {{expr: {other}}}, who: {{expr: first}}}}"
        return basis_of(policy(week("per: who, hours: 1", facts)), "pay", "week").digest

    assert digest("to", "amount") == digest("to", "pin") != digest("pin", "amount")

import json
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from countersign.policy.lint.against_tools import ToolCheck
from countersign.policy.lint.examples import failing_tests
from countersign.policy.load import parse_policy
from countersign.policy.sums import Sum, amount_of
from countersign.policy.tool_spec import ToolSpec
from countersign.policy.totals import MOST_KEYS, UNPLACED, basis_of, imagined_totals, keys_of, running_total
from countersign.policy.verdict import Call, evaluate
from countersign.settings.errors import ConfigError
from tests.policy.test_against_tools import NUMBER, TEXT, policy, said, takes, when

SPECS = {
    spec.name: spec
    for spec in [
        ToolSpec("pay", "", takes(amount=NUMBER, to=TEXT, pin=NUMBER)),
        ToolSpec("credit", "", takes(amount=NUMBER, to=TEXT)),
        ToolSpec("gift", "", takes(value=NUMBER, email=TEXT, count=NUMBER)),
        ToolSpec("pay_all", "", takes(rows={"type": "array", "items": takes(amount=NUMBER, to=TEXT)})),
    ]
}
BATCH = "pay_all: {facts: {amount: {expr: '[r.amount for r in rows]'}, to: {expr: '[r.to for r in rows]'}}}"
OVER = when("week.amount > 5", "pay, credit")


def week(terms="per: to, hours: 168, tools: credit", rules="", others=""):
    return f"tools:\n  pay: {{totals: {{week: {{{terms}}}}}, {rules}}}\n  {others}\n"


def mistakes(text):
    try:
        return ToolCheck(policy(text), SPECS, all_up=True).errors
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
        (week("hours: 1, tools: pay_all") + when("week.amount > 5"), 7, "Give it a fact `amount`"),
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


async def test_a_total_sums_a_batch_tools_fact_in_check_and_in_a_policys_test():
    text = week("per: to, hours: 1, tools: pay_all", others=BATCH) + when("week.amount > 5", "pay, pay_all")
    rows = "[{to: a, amount: 3}, {to: b, amount: 3}, {to: %s, amount: 3}]"
    tests = [
        f"{{name: t, tool: pay_all, args: {{rows: {rows % to}}}, expect: {{outcome: {outcome}}}}}"
        for to, outcome in [("c", "run"), ("A", "review")]
    ]
    assert not mistakes(text)
    assert not await failing_tests(policy(f"{text}tests: [{', '.join(tests)}]"), SPECS)


@pytest.mark.parametrize(
    ("value", "adds"),
    [
        *[(19.99, "19.99"), ("5000", "5000"), ("+1.5e3", "1500"), (1e308, "1e308"), (10**40 + 1, 10**40 + 1)],
        *[(-5000, 0), ("-5000", 0), (-0.0, 0)],
        *[(value, None) for value in (None, True, {}, "", "5,000", "5_000", " 5", "٥", "NaN", "inf", float("inf"))],
        *[(value, None) for value in (float("nan"), "1e400", "1e-999", "1e" + "9" * 30)],
    ],
)
def test_what_a_value_adds(value, adds):
    assert amount_of(value) == (adds and Decimal(adds))


@given(st.lists(st.integers(-(10**60), 10**60) | st.floats(allow_nan=False, allow_infinity=False), max_size=8))
def test_a_sum_is_exact_and_the_same_for_a_batch_as_for_single_calls(amounts):
    singly = sum((Sum.of({"amount": amount}) for amount in amounts), Sum())
    expected = sum(max(Fraction(repr(amount)), 0) for amount in amounts)
    assert Fraction(singly["amount"]) == Fraction(Sum.of({"amount": amounts})["amount"]) == expected


def gates(*conditions, kind="mandatory", **terms):
    terms |= {"tools": ["pay"], "gate_type": kind} | ({} if kind == "deny" else {"approvers": ["boss"]})
    return [{"name": f"g{index}", "condition": it} | terms for index, it in enumerate(conditions)]


def under(gates):
    frame = {"version": 1, "approval_channel": "#c", "admins": ["boss"], "roles": {"boss": ["U0B"]}, "allow": ["pay"]}
    tools = {"pay": {"totals": {"week": {"per": "to", "hours": 1}}}}
    return parse_policy(json.dumps(frame | {"tools": tools, "gates": gates}))


def pay(amount, to="a"):
    return Call("pay", {"amount": amount, "to": to}, {"id": "U1", "roles": []})


@pytest.mark.parametrize("total", ["week", "last_24h"])
@pytest.mark.parametrize(
    ("limit", "amounts", "outcome"),
    [
        ("> 100", [-5000, 4000], "deny"),
        ("> 100", [1, "5000"], "deny"),
        (">= 100", [19.99, 64.10, 15.91], "deny"),
        ("> 100", [19.99, 64.10, 15.91], "run"),
        ("> 100", [100, 1e-30], "deny"),
        ("> 100", [1, 1e308], "deny"),
        ("> 100", [1, [60, -60, 60]], "deny"),
        ("> 100", [1, None], "review"),
        ("> 100", [1, "5,000"], "review"),
        ("> 100", ["5,000", 1], "review"),
        ("> 100", ["5,000", 101], "deny"),
        ("> 100", [101, None], "deny"),
    ],
)
def test_no_value_gets_past_a_limit(total, limit, amounts, outcome):
    rules, (*earlier, call) = under(gates(f"{total}.amount {limit}", kind="deny")), map(pay, amounts)
    totals = imagined_totals(rules, "pay", call.names(), {}, [each.values for each in earlier])
    assert evaluate(rules, replace(call, totals=totals)).outcome == outcome


def finding(rules, call, others=None):
    """`others` are amounts, by whose they are and by whether they still wait."""
    keys = keys_of(rules, "pay", call.names())["week"]
    sums = {(key or keys[0], waits): Sum.of({"amount": it}) for (key, waits), it in (others or {}).items()}
    total = running_total(rules, "pay", "week", keys, sums) if isinstance(keys, list) else keys
    return evaluate(rules, replace(call, totals={"week": total})).findings[0]


@pytest.mark.parametrize(
    ("condition", "others", "matched"),
    [
        ("week.amount > 100", {(UNPLACED, True): 5000}, False),
        ("week.amount > 100", {(None, True): "much"}, False),
        ("week.amount > 100", {(UNPLACED, False): 90}, False),
        ("week.amount > 100", {(UNPLACED, False): 91}, None),
        ("week.amount > 100", {(UNPLACED, False): "much"}, None),
        ("week.amount > 5", {(UNPLACED, False): 5000}, True),
        ("week.amount > 100 and week.amount < 1000", {(UNPLACED, False): 5000}, None),
    ],
)
def test_what_is_unknown_of_another_call_matters_once_it_has_run_and_only_if_it_could_decide(
    condition, others, matched
):
    found = finding(under(gates(condition)), pay(10), others)
    assert (found.matched, found.seen) == (matched, {"week.amount": 10})


@pytest.mark.parametrize(
    ("condition", "amount", "to", "matched"),
    [
        ("week.amount > 100", [60, 60], ["a", "b"], False),
        ("week.amount > 100", [60, 1, 60], ["a", "b", "A "], True),
        ("week.amount > 100", 60, ["a", "b", "a"], False),
        ("week.amount > 100", [60, 60, 0], ["a", "b"], True),
        ("week.count > 1", [1, 1], ["a", "a"], True),
        ("week.amount < 5", [60, 1], ["a", "b"], True),
        ("week.amount > 100", [1, 1], ["a", None], None),
        ("week.amount > 100", 1, list(range(MOST_KEYS + 1)), None),
    ],
)
def test_each_item_of_a_batch_counts_under_its_own_key(condition, amount, to, matched):
    assert finding(under(gates(condition)), pay(amount, to)).matched is matched


def test_a_gate_that_holds_for_part_of_a_batch_replaces_nothing():
    small, usual = gates("week.amount < 5", "week.amount > 0")
    assert finding(under([small | {"replaces": ["g1"]}, usual]), pay([60, 1], ["a", "b"])).matched is None


def test_calls_are_filed_again_only_if_what_per_reads_has_changed():
    def digest(first, other):
        facts = f"facts: {{first: {{expr: {first}}}, other: {{expr: {other}}}, who: {{expr: first}}}}"
        return basis_of(policy(week("per: who, hours: 1", facts)), "pay", "week").digest

    assert digest("to", "amount") == digest("to", "pin") != digest("pin", "amount")

"""Numbers keep their digits in JSON, conditions, facts, policy tests and `explain`, or are refused by name."""

import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import types

from cli.commands.explain.arguments import as_data, read_arguments
from countersign.policy.arguments import validate
from countersign.policy.expressions import CannotEvaluate, holds, seen
from countersign.policy.facts import gather_facts, values_of
from countersign.policy.lint.examples import failing_tests
from countersign.policy.load import parse_policy
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.errors import UsageError
from countersign.text.exact_json import read_json
from countersign.tools.results import as_fact, read_result
from tests.harness.world import BASE_POLICY

LONG = "12345678901234567.89"
PAY = ToolSpec("pay", "Pay", {"type": "object", "properties": {"amount": {"type": "number"}}})
NUMERALS = st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?(e-?[0-9]{1,3})?", fullmatch=True)


@given(NUMERALS)
def test_a_numeral_is_written_out_with_its_own_value_or_is_refused(numeral):
    arguments = read_json(f'{{"amount": {numeral}}}')
    problems = validate(PAY.schema, arguments)
    is_kept = Decimal(json.dumps(arguments["amount"])) == Decimal(numeral)
    assert [problem.name for problem in problems] == ([] if is_kept else ["amount"])
    assert holds(f"amount == {numeral}", arguments)


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**300), 10**300))
def test_whatever_a_program_prints_of_a_float_or_an_integer_is_taken(number):
    arguments = read_json(json.dumps({"amount": number}))
    assert not validate(PAY.schema, arguments) and repr(arguments["amount"]) == repr(number)


@given(st.integers(0, 10**14))
def test_cents_are_multiples_of_a_cent(cents):
    schema = {"properties": {"amount": {"anyOf": [{"multipleOf": 0.01}]}}}
    assert not validate(schema, {"amount": cents / 100})
    assert validate(schema, {"amount": (cents * 10 + 1) / 1000})


@pytest.mark.parametrize(
    "condition",
    [
        "big + 1 > big",
        "big + tiny > big",
        f"-{10**40 + 1} < -{10**40}",
        f"{10**40} + 1 > big",
        f"long == {LONG}",
        "long - 12345678901234567 == 0.89",
        "0.1 + 0.2 == 0.3",
        "huge > big",
    ],
)
def test_conditions_round_nothing(condition):
    assert holds(condition, read_json(f'{{"big": {10**40}, "tiny": 5e-324, "long": {LONG}, "huge": 1e400}}'))


def test_a_long_number_is_shown_and_pinned_in_full_and_a_quotient_is_not():
    names = read_json(f'{{"order": {{"total": {LONG}}}}}')
    assert seen("order.total > 1", names) == {"order.total": LONG}
    assert values_of(["order", "1 / 3"], names) == {"order": {"total": LONG}, "1 / 3": 1 / 3}


async def test_a_derived_fact_keeps_its_digits_and_no_lookup_gets_it_rounded():
    rules = "{facts: {net: {expr: amount - 0.11}, fee: {tool: get_fee, args: {amount: net}}}}"
    policy = parse_policy(f"{BASE_POLICY}tools: {{pay: {rules}}}\n", "policy.yaml")
    facts = await gather_facts(policy.rules_for("pay"), {"amount": 12345678901234568}, {}, look_up=None)
    assert holds(f"net == {LONG}", facts)
    assert "`net` has too many digits" in str(facts["fee"])


def answer(text, structured=None):
    content = [types.TextContent(type="text", text=text)]
    return {"order": as_fact(read_result(types.CallToolResult(content=content, structuredContent=structured)))}


def test_a_lookup_is_read_as_its_server_wrote_it():
    text = f'{{"total": {LONG}}}'
    assert holds(f"order.total == {LONG}", answer(text))
    assert holds(f"order.total == {LONG}", answer(text, json.loads(text)))
    assert holds(f"order.result == {LONG}", answer(LONG, {"result": float(LONG)}))
    assert holds("order.total == 19.99", answer("Found it.", {"total": 19.99}))
    assert holds('order.result == "7"', answer("7", {"result": "7"}))


@pytest.mark.parametrize("names", [answer("Found it.", {"total": float(LONG)}), answer('{"total": 9000, "total": 1}')])
def test_a_fact_whose_value_cannot_be_known_decides_nothing(names):
    with pytest.raises(CannotEvaluate, match=r"`order\.total` is not a number"):
        holds("order.total > 100", names)


@pytest.mark.parametrize("numeral", [LONG, "1e400", "1e-400", "7" * 5001], ids=lambda numeral: numeral[:20])
async def test_explain_and_policy_tests_refuse_such_an_argument_and_keep_such_a_fact(numeral):
    with pytest.raises(UsageError, match="amount: A number in it cannot be passed on exactly"):
        read_arguments(PAY, [f"amount={numeral}"])
    assert holds(f"total == {numeral}", {"total": as_data(numeral)})

    policy = f"""{BASE_POLICY}
tools: {{pay: {{facts: {{total: {{tool: get_total}}}}}}}}
gates: [{{name: it, tools: [pay], gate_type: deny, condition: total == {numeral}}}]
tests:
  - {{name: argument, tool: pay, args: {{amount: {numeral}}}, expect: {{outcome: deny}}}}
  - {{name: fact, tool: pay, facts: {{total: {numeral}}}, expect: {{outcome: deny}}}}
"""
    (failure,) = await failing_tests(parse_policy(policy, "policy.yaml"), {"pay": PAY})
    assert '"argument" fails. `amount`: A number in it cannot' in str(failure.message)

"""`attachments.count`, as conditions, `check` and a policy's tests read it."""

import pytest

from countersign.policy.attachments import unless_taken
from countersign.policy.facts import gather_facts
from countersign.policy.lint.against_tools import ToolCheck
from countersign.policy.lint.examples import failing_tests
from countersign.policy.tool_spec import ToolSpec
from countersign.policy.verdict import Call, evaluate
from tests.policy.test_against_tools import SPECS, TEXT, policy, said, takes, when

WITH_THEIR_OWN = SPECS | {
    "mail": ToolSpec("mail", "", takes(attachments={"type": "array", "items": TEXT})),
    "loose": ToolSpec("loose", "", takes() | {"additionalProperties": True}),
}


@pytest.mark.parametrize(
    ("condition", "arguments", "declared", "facts", "expected"),
    [
        ("attachments.count == 2", {}, [], "", True),
        ('attachments["count"] + 1 == 3', {}, [], "", True),
        ("has_files", {}, [], "has_files: {expr: attachments.count > 0}", True),
        ("attachments.count == 7", {"attachments": {"count": 7}}, [], "", True),
        ("attachments.length == 1", {"attachments": ["a"]}, ["attachments"], "", True),
        ("attachments == 5", {}, [], "attachments: {expr: 2 + 3}", True),
        ("attachments.count == 2", {}, ["attachments"], "", None),
        ("attachments.length == 1", {}, [], "", None),
    ],
)
async def test_whatever_else_has_the_name_keeps_its_meaning(condition, arguments, declared, facts, expected):
    loaded = policy(f"tools: {{pay: {{facts: {{{facts}}}}}}}\n{when(condition)}")
    rules = loaded.rules_for("pay")
    files = unless_taken(2, rules.facts, declared)
    found = await gather_facts(rules, arguments, {}, look_up=None, attachments=files)
    [finding] = evaluate(loaded, Call("pay", arguments, {"roles": []}, found, attachments=files)).findings
    assert finding.matched is expected


@pytest.mark.parametrize(
    ("condition", "tool", "expected"),
    [
        ("attachments.count > 0", "pay", ""),
        ("attachments.length > 0", "mail", ""),
        ('attachments.count == "2"', "pay", "is a number, and cannot be compared with text"),
        ("attachments > 0", "pay", "write attachments.count"),
        ("attachment.count > 0", "pay", "write attachments.count"),
        ("attachments.count > 0", "mail", "which has no `count`"),
        ("attachments.count > 0", "loose", "its caller can set `attachments.count` itself"),
    ],
)
def test_check_knows_it(condition, tool, expected):
    checked = ToolCheck(policy(when(condition, tool)), WITH_THEIR_OWN, all_up=True)
    problems = said([*checked.errors, *checked.warnings])
    assert expected in problems if expected else not problems


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ("attachments: {count: 1}", ""),
        ("", "(attachments.count = 0)"),
        ("attachments: 1", "as a whole number"),
        ("attachments: {count: -1}", "as a whole number"),
    ],
)
async def test_a_policys_test_can_set_it(facts, expected):
    tests = f"allow: [pay]\ntests: [{{name: t, tool: pay, facts: {{{facts}}}, expect: {{outcome: run}}}}]"
    problems = said(await failing_tests(policy(when("attachments.count == 0") + tests), SPECS))
    assert expected in problems if expected else not problems

"""`attachments.count`, as conditions, `check` and a policy's tests read it."""

import pytest

from countersign.policy.facts import gather_facts
from countersign.policy.lint.against_tools import ToolCheck
from countersign.policy.lint.examples import failing_tests
from countersign.policy.tool_spec import ToolSpec
from countersign.policy.verdict import Call, evaluate
from countersign.settings.errors import ConfigError
from tests.policy.test_against_tools import SPECS, TEXT, policy, said, takes, when

WITH_THEIR_OWN = SPECS | {
    "mail": ToolSpec("mail", "", takes(attachments={"type": "array", "items": TEXT})),
    "loose": ToolSpec("loose", "", takes() | {"additionalProperties": True}),
}


@pytest.mark.parametrize(
    ("condition", "arguments", "facts"),
    [
        ("attachments.count == 2", {}, ""),
        ('attachments["count"] + 1 == 3', {}, ""),
        ("has_files", {}, "has_files: {expr: attachments.count > 0}"),
        ("attachments.count == 2", {"attachments": {"count": 7}}, ""),
        ("is_two", {"attachments": {"count": 7}}, "is_two: {expr: attachments.count == 2}"),
        ('args["attachments"].length == 1', {"attachments": ["a"]}, ""),
    ],
)
async def test_no_argument_takes_the_place_of_the_count(condition, arguments, facts):
    loaded = policy(f"tools: {{pay: {{facts: {{{facts}}}}}}}\n{when(condition)}")
    found = await gather_facts(loaded.rules_for("pay"), arguments, {}, look_up=None, attachments=2)
    [finding] = evaluate(loaded, Call("pay", arguments, {"roles": []}, found, attachments=2)).findings
    assert finding.matched is True


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (when("attachments > 0"), "write attachments.count"),
        (when("attachments.length > 0"), 'write args["attachments"]'),
        (when('"a.pdf" in attachments'), 'write args["attachments"]'),
        ("tools: {mail: {title: 'Mail {attachments}'}}", 'write args["attachments"]'),
        ("tools: {pay: {facts: {attachments: {expr: 2 + 3}}}}", "Give the fact another"),
        ("tools: {pay: {totals: {attachments: {hours: 1}}}}", "Give the total another"),
    ],
)
def test_any_other_use_of_the_name_is_a_mistake(text, fix):
    with pytest.raises(ConfigError) as refused:
        policy(text)
    assert fix in said(refused.value.problems)


@pytest.mark.parametrize(
    ("condition", "tool", "expected"),
    [
        ("attachments.count > 0", "pay", ""),
        ('args["attachments"].length > 0', "mail", ""),
        ('attachments.count == "2"', "pay", "is a number, and cannot be compared with text"),
        ("attachment.count > 0", "pay", "Did you mean `attachments`?"),
        ("attachments.count > 0", "mail", "is built in, and also an argument"),
        ("attachments.count > 0", "loose", ""),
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

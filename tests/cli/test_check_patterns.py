"""What `check` says about regular expressions."""

import json

import pytest

from cli.commands.check import check
from countersign.policy.lint import patterns
from countersign.policy.lint.pattern_shapes import is_slow
from countersign.policy.load import parse_policy, parse_stored_policy
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.errors import ConfigError
from tests.harness.world import with_gate
from tests.text.test_patterns import NESTED


def warnings_for(condition):
    policy = parse_policy(with_gate(f"approvers: [head], condition: '{condition}'"))
    return [message for _, message in patterns.in_policy(policy)]


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ('query =~ "drop|delete"', "write `=~~`"),
        ('query =~ "^drop|delete"', "write `=~~`"),
        ('query =~ ".*drop"', "write `=~~`"),
        ('query =~ "(?m)^drop"', "write `=~~`"),
        ("query =~ form", "write `=~~`"),
        ('query !~ "select"', "write `!~~`"),
        ('[each for each in lines if each =~ "drop"].length > 0', "write `=~~`"),
        (r'query =~~ "\bdrop"', "backspace"),
    ],
)
def test_a_pattern_that_matches_less_than_it_seems_to_is_a_mistake(condition, advice):
    text = with_gate(f"approvers: [head], condition: '{condition}'")
    with pytest.raises(ConfigError) as refused:
        parse_policy(text)
    [problem] = refused.value.problems
    assert advice in str(problem.message) and problem.line == text.count("\n")
    assert parse_stored_policy(text).gates[0].condition == condition


@pytest.mark.parametrize(
    "test", ['=~~ "drop|delete"', '!~~ "a"', '=~ "(?i)^(a|b)"', '=~ "(^ab)|^cd"', r'!~ r"\Aa"', "=~~ form"]
)
def test_a_pattern_that_says_what_it_means(test):
    assert warnings_for(f"query {test}") == []


@pytest.mark.parametrize(
    "pattern",
    [NESTED, r"^refund: (\d+)*$", "(a|aa)+$", r"^(\w*\s*)*$", "^([^,]+,?)+$", "^([가-힣]+ ?)+$", ".*.*.*x", "(.*,)*x"],
)
def test_a_slow_pattern_is_found(pattern):
    assert is_slow(pattern, anywhere=True)


@pytest.mark.parametrize(
    "pattern", [r"^[\w\s]+$", r"^\w+(\.\w+)*$", r"[\w.]+@\w+\.com", ".*drop.*", r"^(\d{3}-)+\d+$", "(", "(?<=a+)b+"]
)
def test_an_ordinary_or_a_broken_pattern_is_not_called_slow(pattern):
    assert not is_slow(pattern, anywhere=True)


def test_a_slow_pattern_in_a_schema_is_found():
    schema = {"properties": {"pattern": {"anyOf": [{"pattern": NESTED}]}}, "patternProperties": {r"(\p{L}+)+$": {}}}
    spec = ToolSpec(name="note", server="company", description="", schema=schema)
    assert ["schema of `note`" in warning for warning in patterns.in_schema(spec)] == [True, True]


def test_check_gives_the_line_of_each_and_still_passes(folder, capsys):
    tools = f"""tools:
  issue_refund:
    facts: {{plain: {{expr: 'reason =~ r"{NESTED}"'}}}}
    pin: ['args.reason =~ "^late"']
"""
    policy = with_gate("approvers: [head]", tools)
    (folder / "policy.yaml").write_text(policy)
    agent = [f"{key}: {json.dumps(value)}" for key, value in json.loads((folder / "agent.yaml").read_text()).items()]
    agent += ["guards:", "  mask_patterns:", f"    words: '{NESTED}'"]
    (folder / "agent.yaml").write_text("\n".join(agent))
    assert check(folder) == 0
    output, last = capsys.readouterr().out, policy.count("\n")
    assert f"agent.yaml:{len(agent)}: warning: The pattern `{NESTED}` runs out of time" in output
    assert f"policy.yaml:{last - 1}: warning: The pattern `{NESTED}` runs out of time" in output

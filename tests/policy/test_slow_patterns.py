"""What a pattern that runs out of time leads to, wherever it is written."""

import pytest

from countersign.masking.detector import Detector
from countersign.masking.vault import Vault
from countersign.policy.arguments import validate
from countersign.policy.expressions import CannotEvaluate, check_syntax, evaluate
from countersign.policy.facts import gather_facts, values_of
from countersign.policy.load import parse_policy
from countersign.policy.model.tools import ToolRules
from countersign.policy.verdict import Call
from countersign.policy.verdict import evaluate as judge
from countersign.settings.agent_file import Guards
from tests.text.test_patterns import NESTED, SENTENCE

SLOW = f'reason =~ r"{NESTED}"'


@pytest.fixture
def short_limit(monkeypatch):
    """For a match that never ends, however long it is given."""
    monkeypatch.setattr("countersign.text.patterns.MATCH_SECONDS", 0.03)


@pytest.mark.parametrize("operator", ["=~", "=~~", "!~", "!~~"])
@pytest.mark.parametrize("pattern", [f'r"{NESTED}"', "form"])
def test_an_expression_cannot_be_evaluated(operator, pattern, short_limit):
    with pytest.raises(CannotEvaluate, match="a pattern ran out of time"):
        evaluate(f"reason {operator} {pattern}", {"reason": SENTENCE, "form": NESTED})


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ('query =~ "drop|delete"', False),
        ('query !~ "drop|delete"', True),
        ('query =~~ "drop|delete"', True),
        ('query !~~ "drop|delete"', False),
        (r'query =~~ r"(?i)\b(DROP|DELETE)\b"', True),
        ('query =~~ "from (.+)" and $re_groups[0] == "orders"', True),
        ('nothing =~ "a"', False),
    ],
)
def test_the_operators_keep_their_meaning(expression, value):
    assert evaluate(expression, {"query": " delete from orders", "nothing": None}) is value


def test_a_match_between_constants_is_a_mistake_in_the_file(short_limit):
    with pytest.raises(ValueError, match="ran out of time"):
        check_syntax(f'"{SENTENCE}" =~ r"{NESTED}"')


def test_many_items_that_each_finish_share_one_limit():
    expression = f'[each for each in items if each =~ r"{NESTED}"]'
    assert evaluate(expression, {"items": ["a" * 17 + "!", "a"]}) == ["a"]
    with pytest.raises(CannotEvaluate, match="time"):
        evaluate(expression, {"items": ["a" * 17 + "!"] * 100_000})


def test_many_gates_share_one_limit_and_a_refusal_still_holds():
    gates = [f"{{name: g{n}, tools: [t], gate_type: advisory, condition: '{SLOW}'}}" for n in range(1000)]
    gates.append("""{name: lamps, tools: [t], gate_type: deny, condition: 'reason =~~ "lamp"'}""")
    policy = parse_policy(f"version: 1\napproval_channel: C0123\ngates: [{', '.join(gates)}]")
    verdict = judge(policy, Call("t", {"reason": SENTENCE}, {"roles": []}))
    assert (verdict.outcome, verdict.gates) == ("deny", ["lamps"])
    assert [finding.matched for finding in verdict.findings] == [None] * 1000 + [True]
    assert str(verdict.findings[-2].error) == "the time for patterns was used up"


async def test_facts_share_one_limit_as_do_shown_values():
    rules = ToolRules.model_validate({"facts": {f"f{n}": {"expr": SLOW} for n in range(8)}})
    facts = await gather_facts(rules, {"reason": SENTENCE}, {}, look_up=None)
    assert (str(facts["f0"]), str(facts["f7"])) == ("a pattern ran out of time", "the time for patterns was used up")
    assert values_of([SLOW] * 1000 + ["1 + 1"], {"reason": SENTENCE}) == {SLOW: None, "1 + 1": 2}


DRAFT_2019, DRAFT_7 = "https://json-schema.org/draft/2019-09/schema", "http://json-schema.org/draft-07/schema#"
BY_NAME = {"patternProperties": {NESTED: {}}}


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        ({"properties": {"a": {"pattern": NESTED}}}, {"a": SENTENCE}),
        ({"properties": {"a": {"not": {"pattern": NESTED}}}}, {"a": SENTENCE}),
        ({"$schema": DRAFT_7, "properties": {"a": {"$ref": "#"}}, "pattern": NESTED}, {"a": SENTENCE}),
        ({"propertyNames": {"pattern": NESTED}}, {SENTENCE: 1}),
        (BY_NAME, {SENTENCE: 1}),
        ({"properties": {"const": {"$schema": DRAFT_7, "pattern": NESTED}}}, {"const": SENTENCE}),
        (
            {"properties": {"a": {"$ref": "#/x/const"}}, "x": {"const": {"$schema": DRAFT_7, "pattern": NESTED}}},
            {"a": SENTENCE},
        ),
        (
            {
                "$id": "urn:made-up",
                "$dynamicAnchor": "meta",
                "$ref": "https://json-schema.org/draft/2020-12/schema",
                "properties": {"title": {"pattern": NESTED}},
            },
            {"not": {"title": SENTENCE}},
        ),
        ({"unevaluatedProperties": False, "$ref": "#/$defs/a", "$defs": {"a": BY_NAME}}, {SENTENCE: 1}),
        ({"additionalProperties": False} | BY_NAME, {SENTENCE: 1}),
        ({"unevaluatedProperties": False} | BY_NAME, {SENTENCE: 1}),
        ({"$schema": DRAFT_2019, "unevaluatedProperties": False} | BY_NAME, {SENTENCE: 1}),
    ],
)
def test_arguments_cannot_be_checked(schema, arguments, short_limit):
    [problem] = validate(schema, arguments)
    assert "ran out of time" in str(problem.message)


def test_many_arguments_that_each_finish_share_one_limit():
    [problem] = validate({"properties": {"a": {"items": {"pattern": NESTED}}}}, {"a": ["a" * 19 + "!"] * 8000})
    assert "ran out of time" in str(problem.message)


def test_a_text_is_masked_whole_and_is_not_revealed_as_the_pattern_s_kind(short_limit):
    vault, text = Vault(Detector(Guards(mask_patterns={"words": NESTED}))), f"{SENTENCE} kim@example.com"
    masked, _ = vault.mask(text)
    assert masked == "[MASKED_UNCHECKED_1]"
    assert vault.for_requester(masked, ["words"]) == masked
    assert vault.restore(masked) == text


def test_a_mask_pattern_that_is_slow_on_no_text_is_a_mistake_in_the_file(short_limit):
    with pytest.raises(ValueError, match="even on empty text"):
        Guards(mask_patterns={"nothing": "(|)" * 60 + r"\b"})

"""Where a tool's schema is read otherwise than jsonschema reads it, and that it is read alike elsewhere."""

import json
import re
from random import Random

import pytest
from jsonschema import Draft202012Validator, _keywords

from agent.offer.schemas import adapt
from bot.views.edit_form import read_form
from countersign.policy.arguments import clients_accept, validate, with_defaults

INTEGER = {"type": "integer"}
DRAFT_4 = "http://json-schema.org/draft-04/schema#"


def taking(node, **root):
    return {"type": "object", "properties": {"a": node}, "definitions": {"n": INTEGER}} | root


def test_the_library_is_left_as_it_is():
    assert _keywords.re is re


def test_cents_are_multiples_under_any_dialect():
    schema = taking({"$schema": DRAFT_4, "multipleOf": 0.01})
    assert not validate(schema, {"a": 19.99}) and validate(schema, {"a": 19.995})


def test_a_value_may_itself_name_a_dialect():
    schema = taking({"const": {"$schema": DRAFT_4}})
    assert not validate(schema, {"a": {"$schema": DRAFT_4}}) and validate(schema, {"a": {}})


@pytest.mark.parametrize(
    "node",
    [INTEGER, INTEGER | {"enum": [1]}, {"$ref": "#/definitions/n"}, {"allOf": [INTEGER]}, {"oneOf": [INTEGER]}],
)
def test_nullable_takes_null_and_nothing_more(node):
    schema = taking(node | {"nullable": True}, required=["a"])
    shown = Draft202012Validator(adapt(schema)[0])
    for value, fits in [(None, True), (1, True), ("1", False)]:
        assert (not validate(schema, {"a": value})) == shown.is_valid({"a": value}) == fits
    assert "nullable" not in json.dumps(shown.schema)
    assert validate(taking(node | {"nullable": False}), {"a": None})
    assert read_form(schema, {"a": 1}, {"argument:a": {"value": {"value": ""}}}) == ({"a": None}, {})


@pytest.mark.parametrize(
    ("schema", "written", "sent"),
    [
        (taking(INTEGER), "30.0", "30"),
        (taking(INTEGER), "1e23", "1" + "0" * 23),
        (taking(INTEGER, **{"$schema": DRAFT_4}), "30.0", "30"),
        (taking({"type": ["integer", "null"]}), "-0.0", "0"),
        (taking({"anyOf": [{"type": "null"}, {"items": {"$ref": "#/definitions/n"}}]}), "[1.0, 2]", "[1, 2]"),
        (taking({"additionalProperties": {"prefixItems": [INTEGER]}}), '{"k": [1.0, 2.0]}', '{"k": [1, 2.0]}'),
        (taking({"anyOf": [INTEGER, {"type": "number"}]}), "30.0", "30.0"),
        (taking({}), "30.0", "30.0"),
    ],
)
def test_a_whole_number_loses_its_point_where_an_integer_is_due(schema, written, sent):
    arguments = {"a": json.loads(written)}
    before = json.dumps(arguments)
    assert not validate(schema, arguments)
    assert json.dumps(with_defaults(schema, arguments)["a"]) == sent and json.dumps(arguments) == before


def test_so_does_a_default_and_a_fraction_is_still_refused():
    assert json.dumps(with_defaults(taking(INTEGER | {"default": 5.0}), {})) == '{"a": 5}'
    assert validate(taking(INTEGER), {"a": 30.5})


def drawn_schema(random, depth):
    def leaf():
        return random.choice([True, False, INTEGER, {"type": "string", "pattern": "^x"}])

    def part():
        return drawn_schema(random, depth - 1)

    keywords = {
        "properties": lambda: {random.choice("abc"): leaf()},
        "patternProperties": lambda: {random.choice(["^a", "[bc]"]): leaf()},
        "required": lambda: [random.choice("abc")],
        "additionalProperties": leaf,
        "unevaluatedProperties": leaf,
    }
    if depth:
        keywords |= dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [part(), part()])
        keywords |= dict.fromkeys(["if", "then", "else", "not"], part)
        keywords |= {"dependentSchemas": lambda: {"a": part()}, "$ref": lambda: "#/$defs/shared"}
    return {keyword: keywords[keyword]() for keyword in random.sample(list(keywords), 2)}


def test_the_replaced_keywords_agree_with_the_library():
    random, verdicts = Random(0), set()
    for _ in range(120):
        schema = drawn_schema(random, 2) | {"$defs": {"shared": drawn_schema(random, 0)}}
        schema["unevaluatedProperties"] = False
        for _ in range(8):
            value = {name: random.choice([1, "x", "y"]) for name in random.sample("abc", random.randint(0, 2))}
            verdicts.add(expected := Draft202012Validator(schema).is_valid(value))
            assert clients_accept(schema, value) == expected, (schema, value)
    assert verdicts == {True, False}


@pytest.mark.parametrize(("typed", "is_taken"), [("30.0", True), ("30.00", True), ("30.000", False), ("30.5", False)])
def test_the_form_takes_a_point_for_an_integer_unless_it_may_mean_thousands(typed, is_taken):
    edited, errors = read_form(taking(INTEGER), {"a": 1}, {"argument:a": {"value": {"value": typed}}})
    assert (edited["a"] == 30 and not errors) == is_taken

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countersign.policy.argument_messages import ArgumentProblem
from countersign.policy.arguments import declared, validate, with_defaults

TRIP = {
    "$defs": {"Cabin": {"enum": ["economy", "business"], "default": "economy"}},
    "type": "object",
    "properties": {
        "budget": {"type": "integer", "minimum": 1, "maximum": 5_000_000},
        "cabin": {"$ref": "#/$defs/Cabin"},
        "start": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}], "default": None},
        "meeting": {"type": "string", "format": "date-time"},
        "legs": {"type": "array", "items": {"type": "object", "required": ["city"]}, "default": []},
        "keys": {"type": "object", "additionalProperties": {"type": "integer"}},
    },
    "required": ["budget"],
}


def nested(levels):
    value = 1
    for _ in range(levels):
        value = [value]
    return value


def test_defaults_fill_only_what_is_absent():
    assert with_defaults(TRIP, {"legs": None}) == {"legs": None, "cabin": "economy", "start": None}
    assert with_defaults(TRIP, {})["legs"] is not TRIP["properties"]["legs"]["default"]


def test_defaults_are_found_behind_a_root_reference():
    schema = {"$ref": "#/$defs/A", "$defs": {"A": {"allOf": [{"properties": {"n": {"default": 2}}}]}}}
    assert with_defaults(schema, {}) == {"n": 2}


def test_good_arguments_have_no_problems():
    assert validate(TRIP, {"budget": 1, "start": "2026-02-28", "meeting": "2026-02-28T09:00:00Z"}) == []


def in_english(problems):
    return [ArgumentProblem(each.name, str(each.message)) for each in problems]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("budget", "60000", "Must be a whole number."),
        ("budget", True, "Must be a whole number."),
        ("budget", 5_000_001, "Must be at most 5,000,000."),
        ("budget", float("nan"), "Must be a finite number."),
        ("cabin", "first", 'Must be one of "economy", "business".'),
        ("cabin", "a\x00", "Contains a NUL or a broken Unicode character."),
        ("keys", {"\ud800": 1}, "Contains a NUL or a broken Unicode character."),
        ("start", "2026-02-30", "Must be a date, written as YYYY-MM-DD."),
        ("start", 5, "Must be text."),
        ("meeting", "soon", "Must be a date and time, written as YYYY-MM-DDThh:mm:ssZ."),
        ("legs", [{}], "At legs.0.city: A value is required."),
        ("keys", {"hunter2": "hunter2"}, "At keys.*: Must be a whole number."),
        ("bonus", 1, "The tool has no such argument."),
    ],
)
def test_a_problem_names_its_argument_and_not_the_value(name, value, message):
    assert in_english(validate(TRIP, {"budget": 1, name: value})) == [ArgumentProblem(name, message)]


def test_a_missing_argument_is_named():
    assert in_english(validate(TRIP, {})) == [ArgumentProblem("budget", "A value is required.")]


@pytest.mark.parametrize(
    ("schema", "refused"),
    [
        ({"type": "object"}, False),
        ({"properties": {"a": {}}}, True),
        ({"properties": {"a": {}}, "additionalProperties": True}, False),
        ({"properties": {"a": {}}, "additionalProperties": {"type": "integer"}}, False),
        ({"properties": {"a": {}}, "patternProperties": {"^x": {}}}, False),
        ({"properties": {"a": {}}, "oneOf": [{"properties": {"x": {}}}]}, False),
        ({"additionalProperties": False}, True),
    ],
)
def test_undeclared_arguments(schema, refused):
    assert [problem.name for problem in validate(schema, {"x": 1})] == ["x"] * refused


@pytest.mark.parametrize("node", [False, {"anyOf": [False]}, {"oneOf": [{}, {}]}, {"not": {}}])
def test_a_rule_without_its_own_sentence_still_refuses(node):
    [problem] = validate({"properties": {"a": node}}, {"a": 1})
    assert str(problem.message) == "Does not have a form that the tool accepts."


def test_limits_are_exact_and_named():
    assert validate({}, {"a": nested(19)}) == validate({}, {"a": "x" * 199_992}) == []
    for levels in (20, 100_000):
        assert "20 levels" in str(validate({}, {"a": nested(levels)})[0].message)
    for value in ("x" * 199_993, "가" * 70_000, [0] * 300_000):
        assert "200 kB" in str(validate({}, {"a": value})[0].message)


@pytest.mark.parametrize(
    "node", [{"type": "money"}, {"pattern": "("}, {"$ref": "#/nowhere"}, {"$ref": "#/properties/a"}, 5]
)
def test_a_broken_schema_is_a_problem(node):
    schema = {"properties": {"a": node}}
    assert "schema is broken" in str(validate(schema, {"a": "x"})[0].message)
    assert with_defaults(schema, {}) == {}


def test_a_reference_outside_the_schema_is_not_fetched(tmp_path):
    outside = tmp_path / "anything.json"
    outside.write_text("{}")
    assert "schema is broken" in str(validate({"properties": {"a": {"$ref": outside.as_uri()}}}, {"a": 1})[0].message)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(list(TRIP["properties"])), VALUES))
def test_any_arguments_are_refused_with_a_reason_or_can_be_stored(arguments):
    found = validate(TRIP, arguments)
    assert all(problem.name in TRIP["properties"] for problem in found)
    assert found or json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    "node",
    [
        {"type": "string", "default": None},
        {"type": "integer", "default": "10"},
        {"enum": ["a"], "default": ""},
        {"type": "integer", "minimum": 1, "default": 0},
        {"type": "string", "format": "date", "default": "today"},
        {"type": "object", "required": ["id"], "default": {}},
        {"default": "a\0"},
    ],
)
def test_a_default_that_does_not_fit_is_not_sent(node):
    schema = {"properties": {"odd": node, "page": {"default": 1}, "id": {}}, "required": ["id"]}
    assert with_defaults(schema, {"id": 7}) == {"id": 7, "page": 1}
    assert with_defaults(schema, {}) == {"page": 1}


def test_a_default_that_the_other_arguments_rule_out_is_not_sent():
    schema = {
        "properties": {"branch": {"default": "main"}, "commit": {}},
        "not": {"required": ["branch", "commit"]},
    }
    assert with_defaults(schema, {"commit": "abc"}) == {"commit": "abc"}
    assert with_defaults(schema, {}) == {"branch": "main"}


@pytest.mark.parametrize(
    ("pattern", "fits", "misfits"),
    [
        (r"^\p{L}+$", "한글é", "p{L}"),
        (r"^\p{Script=Hangul}+$", "한글", "abc"),
        (r"^[\p{L}\_\-\ ]+$", "한_글- a", "1"),
        (r"^[\p{L}\d-.]+$", "한-1.", "/"),
        (r"^(?<twice>a)\k<twice>$", "aa", "ab"),
        (r"(?<=a+)b", "aab", "b"),
        (r"^\u{1F600}.$", "😀😀", "😀"),
        (r"^[^]$", "\n", ""),
        (r"^\d+$", "12", "١٢"),
        (r"^[a-z]+$", "abc", "abc\n"),
        (r"^\\w-$", "\\w-", "a-"),
        (r"^(?<a>x){id}$", "x{id}", "x"),  # ECMAScript's only without the `u` flag
        (r"(?i)^abc$", "ABC", "abd"),  # from here on, as servers in Python mean them
        (r"^(?P<year>\d{4})$", "2026", "26"),
        (r"\Aabc\Z", "abc", "AabcZ"),
        (r"^a{,2}$", "aa", "aaa"),
        (r"^\w+$", "한글", "한 글"),
    ],
)
def test_patterns_are_ecmascripts(pattern, fits, misfits):
    of_values = {"properties": {"a": {"pattern": pattern}}}
    assert not validate(of_values, {"a": fits})
    assert "Must match" in str(validate(of_values, {"a": misfits})[0].message)
    of_names = {"patternProperties": {pattern: {"type": "integer"}}, "additionalProperties": False}
    assert not validate(of_names, {fits: 1})
    assert in_english(validate(of_names, {fits: "1"})) == [ArgumentProblem(fits, "Must be a whole number.")]
    assert in_english(validate(of_names, {misfits: 1})) == [ArgumentProblem(misfits, "The tool has no such argument.")]


def test_an_ecmascript_pattern_has_the_time_limit_too():
    schema = {"properties": {"a": {"pattern": r"^(\p{L}+\s?)+$"}}}
    assert "ran out of time" in str(validate(schema, {"a": "가" * 100 + "!"})[0].message)


@pytest.mark.parametrize(
    ("node", "fits", "misfits"),
    [({"items": [{"type": "integer"}]}, [1], ["1"]), ({"minimum": 0, "exclusiveMinimum": True}, 1, 0)],
)
def test_an_older_draft_need_not_name_itself(node, fits, misfits):
    schema = {"properties": {"a": node}}
    assert not validate(schema, {"a": fits})
    assert [problem.name for problem in validate(schema, {"a": misfits})] == ["a"]


def test_the_arguments_of_each_form_of_a_call_are_declared_and_have_no_default():
    by_id = {"properties": {"id": {"type": "integer", "default": 1}}, "required": ["id"]}
    by_name = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
    schema = {"properties": {"note": {}}, "allOf": [{"oneOf": [by_id, {"anyOf": [by_name]}]}]}
    assert list(declared(schema)) == ["note", "id", "name"]
    assert with_defaults(schema, {}) == {}
    assert not validate(schema, {"name": "a"})
    assert in_english(validate(schema, {"name": "a", "other": 1})) == [
        ArgumentProblem("other", "The tool has no such argument.")
    ]

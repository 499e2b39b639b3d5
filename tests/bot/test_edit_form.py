import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.forms import untouched
from bot.views.blocks import modal
from bot.views.edit_form import first_input, form_blocks, read_form
from sandbox.blockkit import view_problems

TRIP = {
    "$defs": {"Cabin": {"type": "string", "enum": ["economy", "business"]}},
    "properties": {
        "city": {"type": "string", "description": "Where to"},
        "budget": {"type": "integer", "maximum": 900},
        "rate": {"type": "number"},
        "urgent": {"type": "boolean"},
        "cabin": {"anyOf": [{"$ref": "#/$defs/Cabin"}, {"type": "null"}]},
        "start": {"type": "string", "format": "date"},
        "people": {"type": "array", "items": {"type": "string"}},
        "upgrades": {"type": "array", "items": {"$ref": "#/$defs/Cabin"}},
        "note": {"type": ["string", "null"]},
        "hotel": {"type": "object"},
    },
    "required": ["city", "budget"],
}
INEXACT = (
    "A number in it cannot be passed on exactly. Keep to 15 significant digits and a size between 1e-300 and 1e300, "
    "or send it as text if the tool takes text."
)
ASKED = {"city": "부산", "budget": 500, "rate": 1.0, "people": ["kim"], "note": "soon", "cabin": "economy"}


def opened(arguments, schema=TRIP, **options):
    blocks = form_blocks(schema, arguments, **options)
    assert view_problems(modal("Edit", blocks, submit="Save")) == []
    return blocks


def submit(arguments, changes, **options):
    state = untouched(opened(arguments, **options))
    state |= {f"argument:{name}": {"value": value} for name, value in changes.items()}
    return read_form(TRIP, arguments, state, **options)


def test_each_type_gets_its_input():
    assert [block["element"]["type"] for block in opened(ASKED)] == [
        *["plain_text_input", "plain_text_input", "plain_text_input", "static_select", "static_select", "datepicker"],
        *["plain_text_input", "multi_static_select", "plain_text_input", "plain_text_input"],
    ]


@pytest.mark.parametrize(
    ("name", "state", "value"),
    [
        ("city", {"value": "서울"}, "서울"),
        ("budget", {"value": "700"}, 700),
        ("rate", {"value": "1.5"}, 1.5),
        ("rate", {"value": " 90,000 "}, 90000),
        ("rate", {"value": "-1,234,567.5"}, -1234567.5),
        ("rate", {"value": "９００"}, 900),
        ("rate", {"value": "1"}, 1.0),
        ("urgent", {"selected_option": {"value": "=false"}}, False),
        ("cabin", {"selected_option": {"value": "business"}}, "business"),
        ("cabin", {"selected_option": None}, None),
        ("start", {"selected_date": "2026-03-02"}, "2026-03-02"),
        ("people", {"value": "kim\n\n lee "}, ["kim", "lee"]),
        ("people", {"value": None}, []),
        ("upgrades", {"selected_options": [{"value": "business"}]}, ["business"]),
        ("note", {"value": None}, None),
        ("hotel", {"value": '{"stars": 3}'}, {"stars": 3}),
    ],
)
def test_an_edit_changes_only_its_argument(name, state, value):
    edited, errors = submit(ASKED, {name: state})
    assert (json.dumps(edited), errors) == (json.dumps(ASKED | {name: value}), {})


def test_emptying_an_optional_argument_leaves_it_out():
    assert "rate" not in submit(ASKED, {"rate": {"value": None}})[0]


@pytest.mark.parametrize(
    ("name", "state", "error"),
    [
        ("budget", {"value": "901"}, "Must be at most 900."),
        ("budget", {"value": "120.000"}, "Must be a whole number, such as 90000 or 90,000."),
        *[
            ("rate", {"value": text}, "Must be a number, such as 90000 or 90,000.")
            for text in ("lots", "nan", "1,5", "0,500", "90,00", "1.000,50", "1_000", "9e4")
        ],
        *[("rate", {"value": text}, INEXACT) for text in ("9" * 400 + ".5", "9" * 400, "12,345,678,901,234,567.89")],
        ("hotel", {"value": '{"a": 1e-400}'}, INEXACT),
        ("hotel", {"value": '{"a": 1, "a": 2}'}, "It is given twice, or holds a key that is. Keep one."),
        ("city", {"value": None}, "A value is required."),
        ("cabin", {"selected_option": {"value": "first"}}, "That choice is no longer offered."),
        ("hotel", {"value": "{\n,"}, "Not valid JSON: see line 2, column 1."),
        ("hotel", {"value": "[]"}, "Must be a JSON object."),
    ],
)
def test_errors_sit_beside_their_field(name, state, error):
    assert submit(ASKED, {name: state})[1] == {f"argument:{name}": error}


def test_an_error_without_an_input_goes_on_the_first():
    arguments = ASKED | {"budget": 901}
    assert submit(arguments, {}, locked=["budget"])[1] == {
        first_input(opened(arguments)): "Budget: Must be at most 900."
    }


def test_locked_and_secret_arguments_cannot_be_changed():
    options = {"locked": ["city", "start"], "secret": ["note"]}
    shown = json.dumps(opened(ASKED, **options), ensure_ascii=False)
    assert "부산" in shown and "soon" not in shown
    assert submit(ASKED, {name: {"value": "x"} for name in ("city", "start", "note")}, **options) == (ASKED, {})


def test_what_is_too_long_is_kept_and_marked():
    arguments = ASKED | {"note": "x" * 3001}
    assert "Too long to edit" in json.dumps(opened(arguments))
    assert submit(arguments, {}) == (arguments, {})


@pytest.mark.parametrize("value", [1, "가" * 2900], ids=["many", "large"])
def test_what_overflows_the_modal_is_kept_and_counted(value):
    arguments = {f"n{number}": value for number in range(150 if value == 1 else 20)}
    blocks = opened(arguments, {})
    assert blocks[-1]["elements"][0]["text"].endswith(f": {len(arguments) - len(blocks) + 1}")
    assert read_form({}, arguments, untouched(blocks)) == (arguments, {})


def test_a_form_without_arguments_has_no_input():
    assert first_input(opened({}, {})) is None


TEXT = st.text(" \n\r\t\u202ea가") | st.sampled_from(["economy", "business", "2026-03-02", "20260302"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(st.sampled_from([*TRIP["properties"], "", "other"]), TEXT | st.lists(TEXT) | VALUES))
def test_an_untouched_form_gives_back_exactly_the_same_arguments(arguments):
    assert json.dumps(submit(arguments, {})[0]) == json.dumps(arguments)

from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_aws.chat_models.bedrock_converse import _format_tools

from agent.offer.names import TOOL_NAME, aliases_for
from agent.offer.tools import Offer, definition_of, why_not_offered
from countersign.policy.arguments import validate
from countersign.policy.tool_spec import ToolSpec
from tests.harness.fake_bedrock import complaints_about

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def form(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def offer_of(schema):
    offer = Offer([definition_of(ToolSpec("a.tool", "", schema))])
    return offer, offer.shown["a.tool"]["function"]


def test_titles_that_say_nothing_new_are_left_out():
    schema = form(order_id=TEXT | {"title": "Order Id"}, amt=NUMBER | {"title": "Amount in won"}, title=TEXT)
    _, shown = offer_of(schema | {"title": "refundArguments"})
    assert shown["parameters"] == form(order_id=TEXT, amt=NUMBER | {"title": "Amount in won"}, title=TEXT)


def test_an_alias_follows_from_its_name_alone():
    assert aliases_for(["files.read", "files_read", "files/read"], TOOL_NAME) == {
        "files.read": "files_read_601e4eb6",
        "files/read": "files_read_2b733164",
    }


@settings(derandomize=True, deadline=None)
@given(st.sets(st.text(min_size=1) | st.text("a._", min_size=60, max_size=70), max_size=5))
def test_names_never_collide_and_always_come_back(names):
    names |= set(aliases_for(names, TOOL_NAME).values())  # tools that are really called so
    offer = Offer(definition_of(ToolSpec(name, "", {})) for name in names)
    for name in names:
        shown = offer.shown[name]["function"]["name"]
        assert TOOL_NAME.fullmatch(shown) and (shown == name or not TOOL_NAME.fullmatch(name))
        assert offer.as_shown(name, {}) == (shown, {}) and offer.as_meant(shown, {}) == (name, {})


@pytest.mark.parametrize(
    ("schema", "fits", "misfits"),
    [
        ({"anyOf": [form(id=NUMBER), form(name=TEXT)]}, {"name": "a"}, {"id": "a"}),
        ({"oneOf": [form(do={"const": "add"}, n=NUMBER), form(do={"const": "list"})]}, {"do": "list"}, {"n": 1}),
        ({"allOf": [form(a=NUMBER), {"oneOf": [form(b=TEXT), form(c=TEXT)]}]}, {"a": 1, "c": "c"}, {"c": "c"}),
        ({**form(a=TEXT), "not": {"required": ["b"]}, "type": ["object", "null"]}, {"a": "a"}, {"a": 1}),
        ({"$ref": "#/definitions/A", "definitions": {"A": form(a=NUMBER)}}, {"a": 1}, {}),
        (form(**{"$filter": TEXT, "filter": NUMBER, "ids[]": TEXT}), {"$filter": "a", "filter": 1, "ids[]": ""}, {}),
        (form(**{"이름": TEXT, "주소": NUMBER, "n" * 65: TEXT}), {"이름": "a", "주소": 1, "n" * 65: ""}, {"이름": "a"}),
        (form(rows={"items": form(**{"@type": TEXT})}), {"rows": [{"@type": "a"}]}, {"rows": [{"@type": 1}]}),
        (form(**{"$a": NUMBER, "b": {"$ref": "#/properties/$a"}}), {"$a": 1, "b": 2}, {"$a": 1, "b": "2"}),
        (
            {"anyOf": [form(a=NUMBER), form(b={"$ref": "#/anyOf/0/properties/a"})]},
            {"b": 1},
            {"b": "1"},
        ),
        ({"properties": {"$or": {"items": {"$ref": "#"}}, "n": NUMBER}}, {"$or": [{"$or": []}]}, {"$or": [{"n": ""}]}),
        (form(at={"items": [NUMBER, TEXT]}), {"at": [1, "a"]}, {"at": ["a", 1]}),
        (form(n={"minimum": 0, "exclusiveMinimum": True}), {"n": 1}, {"n": 0}),
        (form(id=NUMBER, properties=TEXT, default=TEXT), {"id": 1, "properties": "", "default": ""}, {"id": 1}),
    ],
)
def test_bedrock_takes_what_is_shown_and_a_call_comes_back_as_it_was_meant(schema, fits, misfits):
    original = deepcopy(schema)
    offer, shown = offer_of(schema)
    tools = _format_tools(deepcopy(list(offer.shown.values())))
    hello = {"role": "user", "content": [{"text": "Hello"}]}
    assert not list(complaints_about({"messages": [hello], "toolConfig": {"tools": tools}}))
    assert schema == original and not validate(schema, fits)

    name, arguments = offer.as_shown("a.tool", fits)
    assert not validate(shown["parameters"], arguments)
    assert offer.as_meant(name, arguments) == ("a.tool", fits)
    problems = validate(shown["parameters"], offer.as_shown("a.tool", misfits)[1])
    assert problems and "broken" not in str(problems[0].message)


def test_the_model_is_told_the_forms_and_the_real_names():
    listing = {"properties": {"do": {"enum": ["list"]}, "$top": NUMBER}, "required": ["do"]}
    _, shown = offer_of({"oneOf": [form(do={"const": "add"}, n=NUMBER), listing]})
    assert shown["description"] == "This is `a.tool`."
    assert shown["parameters"]["description"].splitlines()[1:] == ['- do="add", n', '- do="list", $top?']
    assert {"type": "integer", "description": "This is `$top`."} in shown["parameters"]["properties"].values()


def test_a_tidy_schema_is_shown_as_it_is():
    schema = form(cabin={"$ref": "#/$defs/Cabin"}, n=NUMBER | {"default": 1}) | {"$defs": {"Cabin": {"enum": ["a"]}}}
    assert offer_of(schema)[1]["parameters"] == schema


def test_an_argument_given_under_both_names_loses_neither_value():
    offer, shown = offer_of(form(**{"$top": NUMBER}))
    both = {shown["parameters"]["required"][0]: 1, "$top": 2}
    assert offer.as_meant(shown["name"], both) == ("a.tool", both)


@pytest.mark.parametrize(
    ("name", "schema", "why"),
    [
        ("a", form(a={"type": "money"}), "broken: at properties/a/type"),
        ("a", form(a={"pattern": "("}), "broken: at properties/a/pattern"),
        ("a", {"$schema": 5}, "broken"),
        ("a", {"type": "array"}, "does not take an object"),
        ("a", {"$ref": "#/x", "x": {"properties": 5}}, "cannot be put in a form"),
        ("my_requests", {}, "built-in"),
    ],
)
def test_a_tool_that_cannot_be_given_has_a_reason(name, schema, why):
    assert why in why_not_offered(ToolSpec(name, "", schema))

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from countersign.ledger.definitions import differences
from countersign.policy.tool_spec import ToolSpec
from countersign.tools.catalog import with_prefix

SCHEMA = {"required": ["a", "b"], "properties": {"a": {"enum": [1, 2]}, "b": {"default": {"type": ["x", "y"]}}}}
SPEC = ToolSpec("drop", "Drops.", SCHEMA, "db", listing={"annotations": {"destructiveHint": True}})


def with_schema(**keys):
    return replace(SPEC, schema=SCHEMA | keys)


@pytest.mark.parametrize(
    ("other", "is_the_same"),
    [
        (with_prefix(SPEC, "prod_"), True),
        (with_schema(required=["b", "a"]), True),
        (with_schema(properties={"b": SCHEMA["properties"]["b"], "a": {"enum": [2, 1]}}), True),
        (with_schema(properties=SCHEMA["properties"] | {"b": {"default": {"type": ["y", "x"]}}}), False),
        (with_schema(required=["a"]), False),
        (replace(SPEC, server="other"), False),
        (replace(SPEC, description="Drops more."), False),
        (replace(SPEC, listing={"annotations": {"readOnlyHint": True}}), False),
    ],
)
def test_what_makes_another_definition(other, is_the_same):
    assert (other.digest == SPEC.digest) is is_the_same


LEAVES = st.sampled_from([None, "null", 0, 1, True, False, 1.0, "", []])
VALUES = st.recursive(LEAVES, lambda inner: st.dictionaries(st.sampled_from("ab"), inner), max_leaves=4)


@given(VALUES, VALUES)
def test_two_definitions_differ_in_digest_only_if_people_can_be_shown_how(one, other):
    before, after = with_schema(x=one), with_schema(x=other)
    assert bool(differences(before.definition, after.definition)) == (before.digest != after.digest)

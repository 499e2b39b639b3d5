"""Tokens and the way back from them. Every value is made up."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countersign.masking.detector import Detector
from countersign.masking.vault import UnknownToken, Vault
from countersign.settings.agent_file import Guards

DETECTOR = Detector(Guards(mask_patterns={"employee_id": r"E-\d{5}"}))
VALUES = st.one_of(
    st.integers(0, 30).map("user{}@example.com".format),
    st.integers(1000, 1030).map("010-2345-{}".format),
    st.sampled_from(["4111 1111 1111 1111", "900101-1234567", "123-45-6789", "E-12345"]),
    st.sampled_from(["User1@Example.com", "+82 10-2345-1000", "01023451000", "4111-1111-1111-1111", "415-555-0134x12"]),
)
GAPS = st.text(' \n,[]()\\"을로값', min_size=1, max_size=5)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(GAPS, VALUES, GAPS), max_size=8), st.booleans())
def test_masking_can_be_undone_and_survives_a_reload(parts, is_own):
    text, first = "".join(map("".join, parts)), Vault(DETECTOR)
    masked, kinds = first.mask(text, is_own)
    assert kinds.total() == len(parts)
    assert not any(value in masked for _, value, _ in parts)
    for vault in (first, Vault(DETECTOR, json.loads(json.dumps(first.dump())))):
        assert vault.restore(masked) == text
        assert vault.for_requester(masked, []) == (text if is_own else masked)
        assert vault.for_requester(masked, kinds) == text
        assert vault.mask(text)[0] == vault.mask(masked)[0] == masked
        assert vault.mask("new@example.com")[0] not in masked


def test_each_spelling_has_its_token_and_the_requester_sees_what_they_typed_in_any():
    vault = Vault(DETECTOR)
    from_a_tool, _ = vault.mask("+14155550134, +14155550134x7")
    typed, _ = vault.mask("(415) 555-0134", is_own=True)
    assert (from_a_tool, typed) == ("[MASKED_PHONE_1], [MASKED_PHONE_2]", "[MASKED_PHONE_3]")
    assert vault.restore([from_a_tool, typed]) == ["+14155550134, +14155550134x7", "(415) 555-0134"]
    assert vault.for_requester(from_a_tool, []) == "+14155550134, [MASKED_PHONE_2]"


def test_what_the_release_stored_still_unmasks():
    stored = [
        ("[MASKED_EMAIL_0]", "email", "me@example.com", "Me@Example.com", True),
        ("[MASKED_PHONE_1]", "phone", "+14155550134", "(415) 555-0134", False),
        ("[MASKED_EMAIL_1]", "email", "logo@2x.png", "logo@2x.png", False),
    ]
    fields = ("token", "kind", "identity", "value", "is_own")
    vault = Vault(DETECTOR, [dict(zip(fields, entry, strict=True)) for entry in stored], "me@example.com")
    masked, _ = vault.mask(text := "(415) 555-0134, +14155550134, me@example.com")
    assert masked == "[MASKED_PHONE_1], [MASKED_PHONE_2], [MASKED_EMAIL_2]"
    assert vault.restore([masked, *(entry[0] for entry in stored)]) == [text, *(entry[3] for entry in stored)]
    assert {tuple(entry) for entry in vault.dump()} == {fields}  # the release reads no other


def test_the_requester_sees_their_own_address_and_not_a_customers():
    vault = Vault(DETECTOR, own_email="me@example.com")
    masked, _ = vault.mask("me@example.com, mina@example.com")
    assert vault.for_requester(masked, []) == "me@example.com, [MASKED_EMAIL_1]"


@pytest.mark.parametrize("token", ["[MASKED_EMAIL_1]", "MASKED_EMAIL_1", "[masked_email_1]", r"\[MASKED\_EMAIL\_1\]"])
def test_a_mangled_token_is_restored_deep_in_arguments(token):
    vault = Vault(DETECTOR)
    vault.mask("mina@example.com")
    assert vault.restore({"to": [{"a": token}], "n": 1}) == {"to": [{"a": "mina@example.com"}], "n": 1}


def test_a_made_up_token_is_an_error():
    with pytest.raises(UnknownToken, match="MASKED_EMAIL_7"):
        Vault(DETECTOR).restore("[MASKED_EMAIL_7]")


@pytest.mark.parametrize("name", ["masked_rows_2", "UNMASKED_ROWS_2", "unmasked_email_1"])
def test_an_identifier_is_not_a_token(name):
    vault = Vault(DETECTOR)
    vault.mask("mina@example.com")
    assert vault.restore(name) == name

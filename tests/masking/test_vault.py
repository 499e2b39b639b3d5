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


def test_spellings_of_one_value_share_a_token():
    assert Vault(DETECTOR).mask("010-2345-6789, +821023456789")[0] == "[MASKED_PHONE_1], [MASKED_PHONE_1]"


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

"""What counts as personal data. Every value is made up."""

import json

import pytest

from bot.views.mrkdwn import decode
from countersign.masking.detector import Detector
from countersign.settings.agent_file import Guards

VALUES = [
    ("email", "mina@example.com"),
    ("email", "o'neil+shop@mail.example.co.kr"),
    ("phone", "010-2345-6789"),
    ("phone", "01023456789"),
    ("phone", "02-345-6789"),
    ("phone", "\uff10\uff11\uff10-2345-6789"),
    ("phone", "+82 10-2345-6789"),
    ("phone", "(415) 555-0132"),
    ("phone", "+44 20 7946 0958"),
    ("card", "4111111111111111"),
    ("card", "4111 1111 1111 1111"),
    ("card", "3782-822463-10005"),
    ("card", "4222222222222"),
    ("national_id", "900101-1234567"),
    ("national_id", "900101-5234567"),
    ("national_id", "123-45-6789"),
]


def found_in(text, **settings):
    return [(each.kind, text[each.start : each.end]) for each in Detector(Guards(**settings)).find(text)]


@pytest.mark.parametrize(("kind", "value"), VALUES)
def test_a_value_is_found_whatever_surrounds_it(kind, value):
    for frame in (
        "{}",
        "Use {}.",
        "({})",
        "'{}'",
        "{}으로 보내줘",
        "고객은{}입니다",
        "{} 원래 값이에요",
        "{} won't work",
    ):
        assert found_in(frame.format(value)) == [(kind, value)], frame


@pytest.mark.parametrize(("kind", "value"), [each for each in VALUES if each[1].isascii()])
def test_a_value_is_found_inside_json(kind, value):
    assert found_in(json.dumps({"a": value, "b": f"line\n{value}", "c": f"값{value}을"})) == [(kind, value)] * 3


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("<mailto:mina@example.com|mina@example.com>로", "email"),
        ("<mailto:mina@example.com>", "email"),
        ("<tel:01023456789|010-2345-6789>으로", "phone"),
        ("<tel:+821023456789>", "phone"),
        ("<tel:4155550132|415-555-0132>", "phone"),
    ],
)
def test_slack_links_count_raw_and_decoded(text, kind):
    assert [each[0] for each in found_in(text)] == [kind] * (1 + text.count("|"))
    assert [each[0] for each in found_in(decode(text))] == [kind]


@pytest.mark.parametrize(
    "text",
    [
        "Refund $1,234,567.89 or 1500000원",
        "4222222222222원",
        "4222222222222 원을 환불",
        "4222222222222 KRW",
        "4222222222222.50",
        "a change of +12345678.90",
        "2025-03-01 14:30:00+09:00, 2025.03.01, 20250301",
        "ORD-20250301-1234 and A-1042",
        "order 4111111111111111",
        "order 123-45-6789",
        "주문번호는 010-2345-6789",
        '{"order_id": "4111111111111111", "created": 1740800000000, "total": 4155550132}',
        "4111 1111 1111 1112",
        "192.168.100.200, <@U012345678>, lodash@4.17.21",
    ],
)
def test_amounts_dates_and_order_numbers_are_left_alone(text):
    assert found_in(text) == []


def test_a_card_is_told_from_its_expiry_date():
    assert found_in("4111 1111 1111 1111 12/27") == [("card", "4111 1111 1111 1111")]


def test_the_settings_choose_the_kinds():
    found = found_in("E-12345는 mina@example.com, 010-2345-6789", mask=["phone"], mask_patterns={"staff": r"E-\d{5}"})
    assert found == [("staff", "E-12345"), ("phone", "010-2345-6789")]

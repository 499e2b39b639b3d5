"""What counts as personal data. Every value is made up."""

import json

import pytest

from bench.phones import measure
from bot.views.mrkdwn import decode
from countersign.masking.detector import Detector
from countersign.settings.agent_file import Guards, load_agent

VALUES = [
    ("email", "mina@example.com"),
    ("email", "o'neil+shop@mail.example.co.kr"),
    ("phone", "010-2345-6789"),
    ("phone", "01023456789"),
    ("phone", "02-345-6789"),
    ("phone", "0223456789"),
    ("phone", "\uff10\uff11\uff10-2345-6789"),
    ("phone", "+82 10-2345-6789"),
    ("phone", "(415) 555-0132"),
    ("phone", "+44 20 7946 0958"),
    ("phone", "415-555-0134x12"),
    ("phone", "001-415-555-0134 ext. 12"),
    ("phone", "+1-415-555-0134x12"),
    ("phone", "(+44) 20 7946 0958"),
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
        "Send the refund to {}",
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
        'Refund 4155550132 to {"customerId": "0223456789", "ids": [4155550132, 4155550133]}',
        '{"phone": null, "amount": 15990000}, {"phone": null, "id": 4155550132}',
        "휴대폰 15990000 환불, phone bill 15880000",
        '{"hotel": 4155550132, "cancelled": 4155550133}',
        "192.168.100.200, <@U012345678>, lodash@4.17.21",
    ],
)
def test_amounts_dates_and_order_numbers_are_left_alone(text):
    assert found_in(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "git@git.example.com:team/shop.git",
        "ssh -T git@example.com",
        "ssh://deploy@build.example.com/srv",
        "scp a deploy@build.example.com:/srv/a",
        "forge@code.example.com:team/shop.git",
        "logo@2x.png, icon@1.5x.WEBP and getty@tty1.service.",
        "react@19.0.0-rc.next, patches/lodash@4.17.21.patch",
    ],
)
def test_remotes_and_file_names_are_no_addresses(text):
    assert found_in(text) == []


@pytest.mark.parametrize("frame", ["{}: hello", "{}:hunter2", "{}:https://example.com/a", "{}/logo@2x.png"])
@pytest.mark.parametrize("address", ["mina@example.com", "digit@163.com", "kim@mail.js.org", "mina@example.com.pdf"])
def test_an_address_that_resembles_them_is_still_one(frame, address):
    assert found_in(frame.format(address)) == [("email", address)]


@pytest.mark.parametrize(
    ("region", "number"),
    [
        ("GB", "020 7946 0958"),
        ("GB", "(0161) 4960066"),
        ("DE", "030/12345678"),
        ("FR", "01.42.68.53.00"),
        ("JP", "090-1234-5678"),
        ("ES", "912 34 56 78"),
        ("CN", "13812345678"),
        ("BR", "(11) 91234-5678"),
    ],
)
def test_a_national_spelling_is_found_in_a_chosen_region_alone(region, number):
    text = f"Kim is at {number}, since 03.04.2025 12:30, with order {number} of 1.234.567,50 €"
    assert found_in(text, phone_regions=["kr", region.lower()]) == [("phone", number)]
    assert found_in(text, phone_regions=[]) == []


@pytest.mark.parametrize("label", ["Caller ID: ", "phone #", '{"id": 7, "mobilePhone": "', "주문한 분 연락처 "])
def test_bare_digits_count_after_a_word_for_phone(label):
    assert found_in(f"{label}4155550134") == [("phone", "4155550134")]


def test_numbers_in_a_row_are_each_found():
    numbers = ["020 7946 0958", "0161 496 0066", "020 7946 0123", "07400 123456"]
    assert found_in("7 " + " ".join(numbers), phone_regions=["GB"]) == [("phone", number) for number in numbers]


@pytest.mark.parametrize("locale", ["ko_KR", "en_US", "en_GB", "de_DE", "fr_FR"])
def test_fakers_numbers_are_found_and_no_order_id_date_or_amount(locale):
    wrong = {name: texts for name, (_, texts) in measure(locale, seed=3, count=100).items()}
    assert len(wrong["missed, labelled"] + wrong["missed, unlabelled"]) <= 10
    assert wrong["order ids"] + wrong["dates"] + wrong["amounts"] == []


def test_regions_are_read_as_typed_and_an_unknown_one_is_refused(tmp_path):
    (file := tmp_path / "agent.yaml").write_text("model: a:b\nmcp_servers: {}\nguards: {phone_regions: [NO, gb]}")
    assert load_agent(file).guards.phone_regions == ["NO", "GB"]  # Norway, not false
    with pytest.raises(ValueError, match="`UK` is not a region"):
        Guards(phone_regions=["UK"])


def test_a_card_is_told_from_its_expiry_date():
    assert found_in("4111 1111 1111 1111 12/27") == [("card", "4111 1111 1111 1111")]


def test_the_settings_choose_the_kinds():
    found = found_in("E-12345는 mina@example.com, 010-2345-6789", mask=["phone"], mask_patterns={"staff": r"E-\d{5}"})
    assert found == [("staff", "E-12345"), ("phone", "010-2345-6789")]

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countersign.policy.autonomy.grounding import MOST_VALUES, Grounding, ground

seeded = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (800000, "80만 원 환불해 주세요"),
        ("800000", "80만 원"),
        ("60000", "60,000 won"),
        (120000000, "1억 2천만 원"),
        (50000, "오만 원"),
        (800000, "80만 3개"),
        (15000, "1.5만"),
        (35500, "3만 5500원"),
        (60000, "about 60K"),
        (19.9, "$19.90"),
        (3, "사흘 쉴게요"),
        ("ORD-1001", "ord-1001을 환불"),
        ("mina@example.com", '{"email": "mina@example.com"}'),
    ],
)
def test_found(value, words):
    assert ground({"value": value}, words) == Grounding(1, [])


@pytest.mark.parametrize(
    ("value", "words"),
    [(80000, "80만 원"), (100, "1001"), ("ORD-100", "ORD-1001"), ("007", "7"), ("a@example.com", "mina@example.com")],
)
def test_an_invented_id_or_amount_is_marked(value, words):
    assert ground({"value": value}, words) == Grounding(0, ["value"])


@pytest.mark.parametrize("value", ["annual", "2026-03-02"])
def test_a_choice_or_a_date_lowers_the_score_unmarked(value):
    assert ground({"value": value}, "next Monday off") == Grounding(0, [])


def test_free_text_flags_blanks_and_given_arguments_do_not_count():
    arguments = {"reason": "broken", "why": "it came in two pieces", "rush": True, "tag": " ", "user": "U1"}
    assert ground(arguments, "", given=["user"]) == Grounding(1, [])


def test_nested_values_are_marked_by_their_argument():
    assert ground({"items": [{"sku": "A1"}, {"sku": "B2"}]}, "A1") == Grounding(0.5, ["items"])


def test_values_past_the_cap_count_as_not_found():
    assert ground({"ids": [7] * MOST_VALUES * 2}, "7").relevance == 0.5


@seeded
@given(st.integers(1, 9999), st.integers(1, 9999))
def test_an_amount_is_found_however_it_is_written(high, low):
    amount = high * 10000 + low
    for words in (f"{amount}", f"{amount:,}원", f"{high}만 {low}원", f"{high:,}만{low:,}원"):
        assert ground({"amount": amount}, words).relevance == 1


@seeded
@given(st.text("019,. 만억천십오원km-"), st.text() | st.integers() | st.floats())
def test_any_text_gives_a_share(words, value):
    assert ground({"value": value}, words).relevance in (0, 1)

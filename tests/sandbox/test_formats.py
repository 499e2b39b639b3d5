"""Slack's text encoding and Block Kit's limits."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.blockkit import problems, view_problems
from sandbox.directory import Directory
from sandbox.mrkdwn import encode
from sandbox.reader import Reader, plain
from tests.sandbox.tiny_bot import FORM, actions, button, field, modal, option, section, words


def read(text):
    return plain(Reader(Directory()).message(text, []))


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("a < b & <!here>", "a &lt; b &amp; &lt;!here&gt;"),
        ("kim@example.com으로", "<mailto:kim@example.com|kim@example.com>으로"),
        ("call 010-1234-5678", "call <tel:01012345678|010-1234-5678>"),
        ("see https://example.com/?a=1&b=2.", "see <https://example.com/?a=1&amp;b=2>."),
        ("ORD-2027-0001 on 2027-01-02", "ORD-2027-0001 on 2027-01-02"),
    ],
)
def test_typing_is_encoded_and_reads_the_same(typed, sent):
    assert encode(typed) == sent
    assert read(sent) == typed


@settings(derandomize=True, deadline=None)
@given(st.text("a가&<>;@!|#ltg. "))
def test_typed_text_never_turns_into_markup(typed):
    assert read(encode(f"x{typed}")) == f"x{typed}"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("*bold _both_* `a*b*` issue_refund_now", "bold both a*b* issue_refund_now"),
        ("*환불*은", "*환불*은"),
        ("&gt; quoted\n```\n*code*\n```", "quoted\n*code*"),
        ("<@U0MINA> <#C0FINANCE> <https://example.com|here> :x:", "@Mina Park #finance-approvals here ❌"),
        ("<!date^1800000000^{date_num} {time}|later>", "2027-01-15 5:00 PM"),
        ("<!date^1800000000^{unknown}|later>", "later"),
    ],
)
def test_mrkdwn_is_read(text, shown):
    assert read(text) == shown


@pytest.mark.parametrize(
    ("blocks", "problem"),
    [
        ([section("x")] * 51, "/blocks: has 51 items"),
        ([section("x" * 3001)], "/blocks/0/text/text: has 3001 characters"),
        ([section("x" * 3000)] * 5, "13200 in all"),
        ([section("")], "must not be empty"),
        ([{"type": "section"}], "needs text or fields"),
        ([{"type": "section", "fields": [words("x")] * 11}], "the limit is 10"),
        ([{"type": "header", "text": section("x")["text"]}], "one of plain_text"),
        ([section("x", emoji=True)], "emoji: is not a known property"),
        ([section("x") | {"block_id": "a"}] * 2, "block_id 'a' is used more than once"),
        ([actions(button("A"), button("A"))], "action_id 'a' is used more than once"),
        ([actions(button("A", value="x" * 2001))], "the limit is 2000"),
        ([actions(button("A", style=None))], "style: must be a string"),
        ([field("A", "plain_text_input")], "/blocks/0/type"),
        ("blocks", "must be a list"),
    ],
)
def test_bad_blocks(blocks, problem):
    (found,) = problems(blocks, "message")
    assert problem in found


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"title": words("x" * 25)}, "the limit is 24"),
        ({"private_metadata": "x" * 3001}, "the limit is 3000"),
        ({"blocks": [section("가" * 3000)] * 28}, "250000 in all"),
        ({"blocks": [field("A", "number_input")]}, "is_decimal_allowed: is required"),
        ({"blocks": [field("A", "number_input", is_decimal_allowed=True, min_value=1)]}, "must be a string"),
        ({"blocks": [field("A", "checkboxes", options=[option(str(n)) for n in range(11)])]}, "the limit is 10"),
        ({"blocks": [field("A", "static_select", options=[option("a")], initial_option=option("b"))]}, "not exactly"),
    ],
)
def test_bad_views(change, problem):
    (found,) = view_problems(FORM | change)
    assert problem in found


def test_inputs_need_a_submit_button():
    assert view_problems(FORM) == []
    assert view_problems(modal("Form", *FORM["blocks"])) == ["/view/submit: is required in a modal with inputs"]

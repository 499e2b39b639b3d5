"""Slack's rules for tables and emoji, and how the page draws them."""

import pytest
from playwright.async_api import expect

from bot.views.markdown import answer_messages
from sandbox.blockkit import problems
from tests.harness.browser import page as page
from tests.sandbox.test_page import become

ANSWER = """:tada: **50,000원**을 환불했습니다: 3*15000 + 2*2500, 10:30:45.
https://wiki.example.com/Refunds_(2026)에서 보세요.

| 고객 | 금액 | 상태 |
|---|--:|---|
| 김*늘 | 45,000 | :white_check_mark: `done` |
| <b>박*윤</b> | 5,000 | |
"""


def table(rows=1, columns=1, text="x"):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": text}] * columns] * rows}


def emoji(**fields):
    section = {"type": "rich_text_section", "elements": [{"type": "emoji", **fields}]}
    return {"type": "rich_text", "elements": [section]}


@pytest.mark.parametrize(
    ("blocks", "problem"),
    [
        ([table(rows=101)], "the limit is 100"),
        ([table(columns=21)], "the limit is 20"),
        ([table(text="")], "must not be empty"),
        ([table(rows=2, text="x" * 5001)], "10000 in a table"),
        ([table(), table()], "only_one_table_allowed"),
        ([emoji(name=":x:")], "must match"),
        ([emoji(name="x", style={"bold": True})], "not a known property"),
    ],
)
def test_what_slack_refuses(blocks, problem):
    (found,) = problems(blocks)
    assert problem in found


def test_the_largest_table_is_taken_in_a_message_only():
    assert problems([table(100, 20, "xxxxx")]) == []
    assert problems([table()], "modal")


@pytest.mark.browser
async def test_the_page_draws_an_answers_table_and_emoji(slack, client, page):
    [(text, blocks)] = answer_messages(ANSWER)
    await client.chat_postMessage(channel="#approvals", text=text, blocks=blocks)
    await page.goto(slack.url)
    await become(page, "Mina Park")
    cells = page.locator("#channel table td")
    await expect(cells).to_have_text(
        ["고객", "금액", "상태", "김*늘", "45,000", "✅ done", "<b>박*윤</b>", "5,000", ""]
    )
    await expect(cells.nth(4)).to_have_css("text-align", "right")
    await expect(page.locator("#channel")).to_contain_text("🎉 50,000원을 환불했습니다: 3*15000 + 2*2500, 10:30:45.")

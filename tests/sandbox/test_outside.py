"""The sandbox's mail server and PagerDuty, and the tab that shows them."""

from datetime import UTC, datetime

import aiohttp
import aiosmtplib
import pytest
from playwright.async_api import expect

from tests.harness.browser import page as page

PAYLOAD = {"summary": "A-1 waits", "source": "test", "severity": "error"}
TRIGGER = {"routing_key": "k" * 32, "event_action": "trigger", "dedup_key": "one", "payload": PAYLOAD}


async def enqueue(slack, **changes):
    async with aiohttp.request("POST", slack.pagerduty_url, json=TRIGGER | changes) as response:
        return response.status


@pytest.mark.parametrize(
    "mistake",
    [
        {"routing_key": "short"},
        {"event_action": "page"},
        {"event_action": "resolve", "dedup_key": None},
        {"payload": PAYLOAD | {"severity": "high"}},
        {"payload": PAYLOAD | {"summary": "x" * 1025}},
    ],
)
async def test_a_malformed_event_is_refused(slack, mistake):
    assert await enqueue(slack, **mistake) == 400
    assert slack.refusals and not slack.pages


async def test_times_and_today_follow_the_sandbox_clock(slack, client):
    slack.now = lambda: datetime(2031, 3, 3, 1, tzinfo=UTC)
    text = f"<!date^{slack.now().timestamp():.0f}^{{date_short_pretty}}|then>"
    await client.chat_postMessage(channel="U0JIWOO", text=text)
    assert slack.messages("U0JIWOO")[0].plain.lower() == "today"
    slack.now = lambda: datetime(2031, 3, 4, 1, tzinfo=UTC)
    async with aiohttp.request("GET", f"{slack.url}/page/screen?user=U0JIWOO") as response:
        (thread,) = (await response.json())["dm"]["threads"]
    assert thread["root"]["time"] == "Mar 3, 10:00 AM" and "yesterday" in str(thread).lower()


@pytest.mark.browser
async def test_the_tab_shows_mail_and_pages_and_a_link_opens_the_readers_card(slack, client, page):
    card = await client.chat_postMessage(channel="U0THEO", text="The card")
    link = (await client.chat_getPermalink(channel=card["channel"], message_ts=card["ts"]))["permalink"]
    mail = f"Subject: <b>Decide</b>\n\n.dot\n{link}\n"
    port = int(slack.smtp_url.rpartition(":")[2])
    await aiosmtplib.send(mail, sender="a@example.com", recipients="theo@example.com", hostname="127.0.0.1", port=port)
    assert slack.mail[0].text == f".dot\n{link}\n"
    assert await enqueue(slack) == 202

    await page.goto(slack.url)
    await page.get_by_role("button", name="Mail and pages").click()
    await expect(page.locator("#outside .header")).to_have_text(["<b>Decide</b>", "A-1 waits"])
    await expect(page.locator("#outside .badge")).to_have_text("TRIGGERED")
    await enqueue(slack, event_action="resolve")
    await expect(page.locator("#outside .badge")).to_have_text("RESOLVED")
    await page.get_by_role("link", name=link).click()
    await expect(page.locator("#dm")).to_contain_text("The card")

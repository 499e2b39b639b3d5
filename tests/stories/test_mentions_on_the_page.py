"""The demo's page can mention, edit, delete and forward."""

import pytest
from playwright.async_api import expect

from tests.harness.browser import page as page
from tests.harness.scripted_model import calling, refund
from tests.harness.world import JIWOO, POLICY


@pytest.mark.browser
async def test_a_mention_is_edited_forwarded_and_deleted(world, page):
    await world.start(POLICY + 'channels: ["#support"]')
    world.model.script.append(calling(refund()))
    channel = page.locator("#channel")

    async def choose(item):
        await channel.locator(".root summary").click()
        await channel.get_by_role("button", name=item).click()

    await page.goto(f"{world.slack.url}/?user={JIWOO}&channel=C0SUPPORT")
    await page.get_by_label("Message the channel").fill("@Countersign refund 60,000 on C002")
    await page.keyboard.press("Enter")
    await expect(channel).to_contain_text("Waiting for")

    await choose("Edit message")
    await expect(page.get_by_label("Your message")).to_have_value("@Countersign refund 60,000 on C002")
    await page.get_by_label("Your message").fill("@Countersign refund 6,000 on C002")
    await channel.get_by_role("button", name="Save").click()
    await expect(channel).to_contain_text("your edit changes nothing")

    await choose("Forward to the bot")
    await channel.get_by_role("button", name="Forward", exact=True).click()
    await expect(page.locator("#dm .replies").last).to_contain_text("Heard: Forwarded from Jiwoo Han")

    await choose("Delete message")
    await expect(channel).to_contain_text("deleting it stops nothing")

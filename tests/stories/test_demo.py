"""The real `countersign demo`, started in an empty folder and driven in a browser."""

import asyncio
import os
import re
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import PIPE

import pytest
from playwright.async_api import expect

from tests.harness.browser import page as page

PATIENCE_MS = 30_000


@asynccontextmanager
async def demo(folder):
    command, environment = Path(sys.executable).with_name("countersign"), os.environ | {"PORT": "0"}
    process = await asyncio.create_subprocess_exec(
        command, "demo", cwd=folder, env=environment, stdout=PIPE, stderr=PIPE, start_new_session=True
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
            await process.communicate()


async def address_of(process):
    async for line in process.stdout:
        if address := re.search(r"http://\S+", line.decode()):
            return address[0]
    pytest.fail((await process.stderr.read()).decode())


async def shows(place, text):
    await expect(place).to_contain_text(text, timeout=PATIENCE_MS)


async def become(page, name):
    await page.locator("#people").get_by_role("button", name=name).click()
    await shows(page.locator("#dm-title"), name)


@pytest.mark.browser
async def test_one_refund_is_approved_and_an_unanswered_one_escalates(page, tmp_path):
    dm, channel = page.locator("#dm .threads"), page.locator("#channel")
    async with demo(tmp_path) as process:
        await page.goto(await address_of(process))
        await shows(page.locator("#notice"), "not a language model")

        await page.get_by_role("button", name="Refund 60,000 KRW on order C002").click()
        await become(page, "Mina Park")
        await channel.get_by_role("button", name="Approve").click()
        await shows(channel, "Approved by @Mina Park")
        await become(page, "Jiwoo Han")
        await shows(dm, "Refunded 60,000 KRW on order C002")

        await page.get_by_label("Ask for something").fill("C007 주문 7만 원 환불해 주세요. 늦게 왔어요")
        await page.keyboard.press("Enter")
        await shows(channel, "Refund 70,000 KRW on order C007")
        await page.get_by_role("button", name="Skip to the next deadline").click()
        await become(page, "Sora Kang")
        await shows(dm, "Escalated to")
        await page.get_by_role("button", name="Home").click()
        await page.locator("#home").get_by_role("button", name="Approve").click()
        await shows(page.locator("#home"), "Nothing needs your decision")
        await page.get_by_label("Ask for something").fill("/countersign help")
        await page.keyboard.press("Enter")
        await shows(dm, "/countersign pending")
        await become(page, "Jiwoo Han")
        await shows(dm, "70,000원을 환불했습니다")

        os.killpg(process.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
        _, errors = await process.communicate()
    assert (process.returncode, errors.decode()) == (0, "")
    assert not list(tmp_path.iterdir())

"""Attaching, seeing and opening a file in a real browser."""

import struct
import zlib

import pytest
from playwright.async_api import expect

from tests.harness.browser import page as page
from tests.harness.scripted_model import calling, refund
from tests.sandbox.test_page import become


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, rows = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), (b"\0" + b"\xc8\x96\x5a" * width) * height
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.browser
async def test_one_person_attaches_a_photo_and_another_opens_it(running, page):
    running.model.script.append(calling(refund()))
    await page.goto(running.slack.url)
    async with page.expect_file_chooser() as chooser:
        await page.locator("#dm > .composer").get_by_label("Attach files").click()
    await (await chooser.value).set_files({"name": "파손.png", "mimeType": "image/png", "buffer": png(320, 200)})
    await expect(page.get_by_label("Remove 파손.png")).to_be_visible()
    await page.locator("#dm > .composer").get_by_role("button", name="Send").click()
    await expect(page.locator("#dm .file img")).to_have_js_property("naturalWidth", 320)
    original = await page.locator("#dm a.file").get_attribute("href")

    await become(page, "Mina Park")
    await page.locator("#channel").get_by_role("button", name="Open files").click()
    await expect(page.locator("#dm .file img")).to_have_js_property("naturalWidth", 320)
    async with page.expect_popup() as tab:
        await page.get_by_role("link", name="파손.png").click()
    await expect((await tab.value).locator("img")).to_have_js_property("naturalWidth", 320)
    await page.goto(running.slack.url + original.replace("U0JIWOO", "U0MINA"))
    await expect(page.locator("body")).to_contain_text("Sign in")

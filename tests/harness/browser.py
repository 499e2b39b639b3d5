"""A `page` fixture: a tab in headless Chromium. Mark the tests that use it with `@pytest.mark.browser`."""

import shutil

import pytest
from playwright.async_api import async_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
async def page():
    async with async_playwright() as playwright:
        # With no system Chromium the path is None, and Playwright uses the browser that it installed.
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        tab = await browser.new_page(viewport={"width": 1360, "height": 860})
        errors = []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        await browser.close()
    assert not errors

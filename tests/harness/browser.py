"""Headless Chromium: a `page` fixture, and `python -m tests.harness.browser`, which gets a browser if there is none.

Without one, the tests that use `page` are skipped, and named at the end of the run. Where CI is set, they fail.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from playwright.async_api import Error, async_playwright

NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"]
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NO_BROWSER = "No browser could be started"
HOW_TO_GET_ONE = (
    "Put Chromium or Chrome on PATH (on Debian: sudo apt-get install chromium),\n"
    "or run: .venv/bin/playwright install --with-deps chromium"
)
LONGEST_INSTALL_SECONDS = 600


async def launch(playwright):
    """The first browser that starts, or None. A path of None is the one that Playwright downloaded."""
    for path in [*filter(None, map(shutil.which, NAMES)), None]:
        with suppress(Error):
            return await playwright.chromium.launch(executable_path=path, args=FLAGS)
    return None


@pytest.fixture
async def page():
    async with async_playwright() as playwright:
        if not (browser := await launch(playwright)):
            if os.environ.get("CI"):
                pytest.fail(NO_BROWSER, pytrace=False)
            pytest.skip(NO_BROWSER)
        tab = await browser.new_page(viewport={"width": 1360, "height": 860})
        errors = []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        await browser.close()
    assert not errors


def pytest_unconfigure(config):
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        reports = [*terminal.stats.get("skipped", []), *terminal.stats.get("error", [])]
        if not_run := [f"  {report.nodeid}" for report in reports if NO_BROWSER in str(report.longrepr)]:
            terminal.line("\n".join([f"{NO_BROWSER}, so these tests did not run:", *not_run, HOW_TO_GET_ONE]))


async def one_starts():
    async with async_playwright() as playwright:
        if browser := await launch(playwright):
            await browser.close()
        return browser is not None


def download_with_playwright():
    return succeeds(sys.executable, "-m", "playwright", "install", "--only-shell", "chromium")


def install_with_apt():
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    apt_get = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-y", "--no-install-recommends"]
    succeeds(*apt_get, "update")  # one dead source fails it, and the others may do
    return succeeds(*apt_get, "install", "chromium")


def succeeds(*command):
    try:
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=LONGEST_INSTALL_SECONDS, check=True
        )
    except subprocess.CalledProcessError as error:
        print(*(error.stderr or error.stdout).decode(errors="replace").splitlines()[-3:], sep="\n")
    except (OSError, subprocess.TimeoutExpired) as error:
        print(error)
    else:
        return True
    return False


def get_one():
    if asyncio.run(one_starts()):
        return
    ways = {"Playwright": download_with_playwright} | ({"apt-get": install_with_apt} if shutil.which("apt-get") else {})
    for name, install in ways.items():
        print(f"Getting Chromium with {name}", flush=True)
        if install() and asyncio.run(one_starts()):
            return
    print("No browser could be had. The tests that need none still run.")


if __name__ == "__main__":
    get_one()

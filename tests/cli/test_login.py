"""`countersign login`, and what the other commands say before and after it."""

import asyncio
import json
import os
import re
import sys

import httpx
import pytest

from cli.commands.check import check
from cli.commands.init import init
from cli.commands.login import login
from countersign.settings.errors import UsageError
from countersign.tools.oauth.store import KEY_FILE, make_key_file
from tests.harness.hosted_server import MACHINE, hosted_server, visit


@pytest.fixture
async def hosted(tmp_path, database_url, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATABASE_URL", database_url)
    monkeypatch.setenv("OAUTH_ENCRYPTION_KEY", "made-up-key-" * 3)
    async with hosted_server() as hosted:
        servers = {"tracker": {"url": hosted.url, "oauth": {}}}
        (tmp_path / "agent.yaml").write_text(json.dumps({"model": "none", "mcp_servers": servers}))
        yield hosted


async def address_shown(capsys):
    async with asyncio.timeout(30):
        while not (found := re.search(r"http\S+", capsys.readouterr().out)):
            await asyncio.sleep(0.02)
    return httpx.URL(found[0])


async def test_from_init_through_a_refusal_and_a_login_to_check(hosted, tmp_path, capsys):
    with pytest.raises(UsageError, match=f"It needs a login. Run `countersign login tracker --config {tmp_path}`"):
        await asyncio.to_thread(init, tmp_path, None)

    refused = asyncio.create_task(login(tmp_path, "tracker", 0, opens_browser=False))
    asked = (await address_shown(capsys)).params
    assert (await visit(f"{asked['redirect_uri']}?code=stale&state=earlier")).status_code == 400
    await visit(f"{asked['redirect_uri']}?error=access_denied&state={asked['state']}&iss={hosted.iss}")
    with pytest.raises(UsageError, match=r"refused \(access_denied\)"):
        await refused

    granted = asyncio.create_task(login(tmp_path, "tracker", 0, opens_browser=False))
    address = await address_shown(capsys)
    assert (address.params["code_challenge_method"], address.params["scope"]) == ("S256", "tickets")
    assert "You can close this page" in (await visit(address)).text
    await granted
    assert "Logged in to tracker: 1 tool." in capsys.readouterr().out

    await asyncio.to_thread(init, tmp_path, None)
    assert "close_ticket" in (tmp_path / "policy.yaml").read_text()
    assert await asyncio.to_thread(check, tmp_path) == 0


async def test_from_another_machine_the_last_address_is_pasted(hosted, tmp_path, capsys, monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w") as keyboard:
        monkeypatch.setattr(sys, "stdin", stdin)
        granted = asyncio.create_task(login(tmp_path, "tracker", 0, opens_browser=False))
        async with httpx.AsyncClient() as browser:
            last = (await browser.get(await address_shown(capsys))).headers["location"]
        print(f"\nwhat?\r\n {last} \r", file=keyboard, flush=True)
        await granted
    said = capsys.readouterr().out
    assert said.count("That is not it") == 1 and "Logged in" in said


@pytest.mark.parametrize("is_pasted", [False, True])
async def test_an_answer_from_another_issuer_is_not_used(hosted, tmp_path, capsys, monkeypatch, is_pasted):
    hosted.iss = "http://127.0.0.1:1/\x1b[2J"
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w") as keyboard:
        monkeypatch.setattr(sys, "stdin", stdin)
        mixed_up = asyncio.create_task(login(tmp_path, "tracker", 0, opens_browser=False))
        async with httpx.AsyncClient(follow_redirects=not is_pasted) as browser:
            last = await browser.get(await address_shown(capsys))
        if is_pasted:
            print(last.headers["location"], file=keyboard, flush=True)
        with pytest.raises(UsageError, match=r"but the answer is from 'http://127\.0\.0\.1:1/") as raised:
            await mixed_up
    assert hosted.forms == [] and "\x1b" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("trakcer", "Did you mean"),
        ("local", "is a `command`"),
        ("plain", "Add `oauth: {}`"),
        ("machine", "needs no login"),
        ("tracker", "Set OAUTH_ENCRYPTION_KEY"),
    ],
)
async def test_what_cannot_log_in_is_told_why(tmp_path, monkeypatch, name, advice):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATABASE_URL", "postgresql://127.0.0.1:1/none")
    url = {"url": "http://127.0.0.1:1/mcp"}
    servers = {
        "local": {"command": "x"},
        "plain": url,
        "machine": url | {"oauth": MACHINE},
        "tracker": url | {"oauth": {}},
    }
    (tmp_path / "agent.yaml").write_text(json.dumps({"model": "none", "mcp_servers": servers}))
    with pytest.raises(UsageError, match=re.escape(advice)):
        await login(tmp_path, name, 0, opens_browser=False)


def test_the_key_file_is_private_and_never_replaced(tmp_path):
    make_key_file(tmp_path)
    first = (tmp_path / KEY_FILE).read_text()
    make_key_file(tmp_path)
    assert [(file.read_text(), file.stat().st_mode & 0o777) for file in tmp_path.iterdir()] == [(first, 0o600)]

"""The Socket Mode connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from bot.slack.api import slack_proxy

PING_SECONDS = 3
GOODBYE_SECONDS = 1


@asynccontextmanager
async def open_socket(app: AsyncApp, app_token: str) -> AsyncIterator[SocketModeClient]:
    client = AsyncSocketModeHandler(app, app_token, ping_interval=PING_SECONDS).client
    forgetting = asyncio.create_task(_forget_addresses(client))
    try:
        # Asked here because connecting retries a bad token for ever, and says little.
        client.wss_uri = await client.issue_new_wss_url()
        client.proxy = slack_proxy(client.wss_uri)
        await client.connect()
        yield client
    finally:
        forgetting.cancel()
        await _close(client)


async def _close(client: SocketModeClient) -> None:
    """On a socket that has gone silent, the client would wait 10 s for Slack to agree."""
    try:
        await asyncio.wait_for(client.close(), GOODBYE_SECONDS)
    except TimeoutError:
        await client.close()  # the socket is cut by now, and this ends the client's tasks


async def _forget_addresses(client: SocketModeClient) -> None:
    """An address works once, yet after a failed handshake the client tries it for ever, unless it has none."""
    while True:
        await asyncio.sleep(1)
        client.wss_uri = None

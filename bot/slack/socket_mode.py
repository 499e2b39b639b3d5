"""The Socket Mode connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from bot.slack.api import slack_proxy

PING_SECONDS = 3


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
        await client.close()


async def _forget_addresses(client: SocketModeClient) -> None:
    """An address works once, yet after a failed handshake the client tries it for ever, unless it has none."""
    while True:
        await asyncio.sleep(1)
        client.wss_uri = None

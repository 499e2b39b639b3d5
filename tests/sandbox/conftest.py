import pytest
from slack_sdk.web.async_client import AsyncWebClient

from sandbox.slack import Sandbox
from tests.sandbox.tiny_bot import over_http, over_socket


@pytest.fixture
async def slack():
    sandbox = Sandbox()
    await sandbox.start()
    yield sandbox
    await sandbox.stop()


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
async def bot(request, slack):
    """The payloads that the tiny bot has received."""
    async with {"socket": over_socket, "http": over_http}[getattr(request, "param", "socket")](slack) as received:
        yield received

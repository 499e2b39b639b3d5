import asyncio

import pytest

from tests.client.impostor import Impostor
from tests.client.office import CALLER_TOOLS, POLICY
from tests.client.programs import Programs
from tests.harness.gateway import CI, start_gateway


@pytest.fixture(autouse=True)
def only_a_token(monkeypatch):
    monkeypatch.delenv("COUNTERSIGN_URL", raising=False)
    monkeypatch.setenv("COUNTERSIGN_TOKEN", CI)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
async def impostor(monkeypatch):
    async with Impostor() as server:
        monkeypatch.setenv("COUNTERSIGN_URL", server.url)
        yield server


@pytest.fixture
async def programs(client_forks):
    programs = Programs(client_forks)
    yield programs
    await programs.end_all()


@pytest.fixture
async def served(world, monkeypatch):
    """The real server, with the client's variables pointing at it."""
    await start_gateway(world, POLICY, caller_tools=CALLER_TOOLS)
    monkeypatch.setenv("COUNTERSIGN_URL", world.replicas[0].url)
    return world


@pytest.fixture(params=["sync", "async"])
def either(request):
    """Starts a method of `Countersign` in a thread, or its async twin in a task."""

    def start(method, *args, **options):
        if request.param == "sync":
            return asyncio.create_task(asyncio.to_thread(method, *args, **options))
        return asyncio.create_task(getattr(method.__self__, f"{method.__name__}_async")(*args, **options))

    return start

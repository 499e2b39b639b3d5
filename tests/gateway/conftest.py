import pytest

from tests.harness.gateway import start_gateway


@pytest.fixture
async def gateway(world):
    return await start_gateway(world)

"""These stories run real `countersign run` processes. A file's stories share them, since a start takes seconds."""

import pytest
import pytest_asyncio

from tests.harness.cluster import rigged


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_rig(request, postgres, tmp_path_factory):
    options = getattr(request.module, "RIG", {})
    async with rigged(tmp_path_factory.mktemp("rig"), postgres.create(), **options) as rig:
        rig.slack.retry_delays = (0, 1, 2, 4, 8, 16)
        rig.slack.ack_timeout = 10  # a busy test machine must not pass for a lost ack
        yield rig


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    print(shared_rig.replicas.logs)  # shown if the story fails
    assert not shared_rig.slack.refusals and not shared_rig.bedrock.complaints

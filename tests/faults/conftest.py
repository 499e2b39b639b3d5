"""These stories run real `countersign run` processes. A file's stories share them, since a start takes seconds."""

import pytest
import pytest_asyncio

from tests.harness.cluster import running_cluster


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_cluster(request, postgres, tmp_path_factory):
    options = getattr(request.module, "CLUSTER", {})
    async with running_cluster(tmp_path_factory.mktemp("rig"), postgres.create(), **options) as cluster:
        cluster.slack.retry_delays = (0, 1, 2, 4, 8, 16)
        cluster.slack.ack_timeout = 10  # a busy test machine must not pass for a lost ack
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    print(shared_cluster.replicas.logs)  # shown if the story fails
    assert not shared_cluster.slack.refusals and not shared_cluster.bedrock.complaints

"""These stories run real `countersign run` processes. A file's stories share them.

A file may set CLUSTER, the options of `running_cluster`, and TIMINGS, the fields of `Timings` that it changes.
"""

import pytest
import pytest_asyncio

from tests.harness.cluster import QUICK_TAKEOVER, running_cluster


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_cluster(request, postgres, replica_forks, mcp_forks, tmp_path_factory):
    options = {"mcp_forks": mcp_forks} | getattr(request.module, "CLUSTER", {})
    async with running_cluster(tmp_path_factory.mktemp("rig"), postgres.create(), **options) as cluster:
        cluster.replicas.hurry(replica_forks, QUICK_TAKEOVER | getattr(request.module, "TIMINGS", {}))
        cluster.slack.retry_delays = (0, 1, 2, 4, 8, 16)
        cluster.slack.ack_timeout = 10  # a busy test machine must not pass for a lost ack
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    print(shared_cluster.replicas.logs)  # shown if the story fails
    assert not shared_cluster.slack.refusals and not shared_cluster.bedrock.complaints

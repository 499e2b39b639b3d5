"""What the admins hear of a tool server that is down."""

from datetime import timedelta

from countersign.settings.agent_file import McpServer
from countersign.settings.environment import Settings
from countersign.tools.oauth.store import LoginStore
from tests.harness.hosted_server import hosted_server
from tests.harness.scripted_model import call
from tests.harness.world import BASE_POLICY, MINA, PAT
from tests.tools.test_oauth import log_in


async def test_they_hear_once_that_it_needs_a_login_and_once_that_it_is_back(world, timings):
    timings.outage_check_every = 0.05
    keyed = Settings(oauth_encryption_key="made-up-key-" * 3)
    world.settings = {"oauth_encryption_key": keyed.oauth_encryption_key}
    policy = BASE_POLICY + "gates: [{name: closing, tools: [close_ticket], gate_type: mandatory, approvers: [cs_lead]}]"

    def news():
        return [text for text in world.said(PAT) if "tool server" in text]

    async def in_time(count):
        def has_come():
            world.clock.skip(timedelta(seconds=1))
            return len(news()) >= count

        await world.slack.until(has_come, 30)
        await world.settle()

    async with hosted_server() as hosted:
        tracker = {"url": hosted.url, "oauth": {}}
        await world.start(policy, mcp_servers=world.agent["mcp_servers"] | {"tracker": tracker})
        await world.start(policy)
        await in_time(1)
        await log_in(McpServer(**tracker), LoginStore(world.database_url, keyed))
        await in_time(2)

        card = await world.request(call("close_ticket", number=7))
        hosted.access.clear()
        await world.click(MINA, card, "Approve")
        assert (hosted.closed, (await world.action()).state) == ([7], "done")
        await world.stop()
    assert news() == [
        "The tool server tracker has been down for a minute, so its tools cannot run. "
        "It needs a login. Run `countersign login tracker`.",
        "The tool server tracker is back.",
    ]

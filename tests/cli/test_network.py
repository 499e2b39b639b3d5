"""`countersign run` behind a proxy, among servers whose certificates a private CA signed."""

import sys

from sandbox.slack import Sandbox
from tests.harness.fake_bedrock import Bedrock
from tests.harness.office_network import PROXY_PASSWORD, OfficeNetwork
from tests.harness.processes import Processes
from tests.harness.world import JIWOO, MINA, with_levels

LEVEL = "{level: 1, target: senior, notification_channels: [slack, email, pagerduty]}"
POLICY = with_levels(LEVEL).replace("timeout_hours: 1,", "timeout_hours: 0.0001,")
# As `uvx` or `npx` would fetch a server. It then ends, and the bot does without it.
FETCH = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"


async def test_every_client_trusts_the_ca_and_goes_through_the_proxy(tmp_path, company_server, database_url):
    company_server.reset()
    slack = Sandbox()
    await slack.start()
    async with OfficeNetwork() as office, Bedrock() as bedrock:
        addresses = {
            "SLACK_API_URL": await office.secured(slack.api_url),
            "AWS_ENDPOINT_URL": await office.secured(bedrock.url),
            "PAGERDUTY_EVENTS_URL": await office.secured(slack.pagerduty_url),
        }
        smtp, mcp, registry = [await office.secured(url) for url in (slack.smtp_url, company_server.url, slack.url)]
        slack.url = await office.secured(slack.url)  # where the socket opens
        servers = {
            "company": {"url": mcp},
            "fetched": {"command": sys.executable, "args": ["-c", FETCH, registry]},
        }
        office.ca.cert_pem.write_to_path(tmp_path / "ca.pem")
        (tmp_path / ".env").write_text(f"EXTRA_CA_CERTS=ca.pem\nHTTPS_PROXY={office.proxy}\n")
        mail = {"SMTP_URL": smtp, "SMTP_FROM": "bot@example.com", "PAGERDUTY_ROUTING_KEY": slack.routing_key}
        # Not a fork: aiohttp reads the certificates as it is imported.
        bot = Processes(tmp_path, slack, bedrock, company_server, database_url, POLICY, mcp_servers=servers)
        async with bot:
            await bot.start(**addresses, **mail)
            thread = await slack.send_dm(JIWOO, "refund 60000 C002")
            await slack.until(lambda: slack.pages and slack.mail)
            await slack.wait_for("#approvals", "C002")
            assert await slack.click(MINA, slack.messages("#approvals")[0], "Approve")
            await slack.wait_for(JIWOO, "Result:", thread)
        await slack.stop()

    assert company_server.refunds == [60_000]
    assert {office.way_to(url) for url in (*addresses.values(), slack.url, mcp, registry)} == {"proxy"}
    assert office.way_to(smtp) == "direct"
    assert PROXY_PASSWORD not in bot.logs

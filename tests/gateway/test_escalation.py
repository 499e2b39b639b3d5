"""What a level is told of a call that has no conversation."""

from tests.harness.gateway import HELPDESK, api, start_gateway
from tests.harness.world import BASE_POLICY, SORA

POLICY = (
    BASE_POLICY
    + """
tools: {deploy: {secret: [key]}}
gates:
  - {name: deploys, tools: [deploy, Bash], gate_type: mandatory, approvers: [cs_lead], timeout_hours: 1,
     condition: '"service" in args and args.service == "api"', escalation_policy: up}
escalation_policies:
  up:
    levels:
      - {level: 1, target: senior, notification_channels: [slack, email],
         context_to_include: [inquiry, agent_reasoning, attempted_actions, full_conversation, system_logs]}
"""
)


async def test_a_level_gets_the_reason_and_the_requesters_own_calls_through_that_client(world):
    await start_gateway(world, POLICY, caller_tools={"deploy": {}, "Bash": {}})
    for_jiwoo = {"Countersign-Requester": "jiwoo@example.com"}

    async def deploy(service, reason="", **how):
        body = {"tool": "deploy", "arguments": {"service": service, "key": f"secret-of-{service}"}, "reason": reason}
        assert (await api(world, "POST", body=body, **how))[0] == 201

    await deploy("staging", "Trying it first, for ana@example.org", headers=for_jiwoo)
    await deploy("of-ci-itself")
    await deploy("of-another-client", token=HELPDESK)
    await world.ask(text="said-in-slack")
    await deploy("api", "Staging looks good", headers=for_jiwoo)
    await world.skip(hours=1)

    (mail,) = world.slack.mail
    assert mail.text.startswith("Jiwoo Han (through ci) asks: deploy")
    for context in (mail.text, "\n".join(world.said(SORA, world.cards(SORA)[0]))):
        for told in ("(through ci) asked from outside Slack", "Staging looks good", '"staging"', "Trying it first"):
            assert told in context
        for untold in ("(nothing)", "secret-of", "ana@", "of-ci-itself", "of-another-client", "issue_refund"):
            assert untold not in context

"""The tools and the policy of the client's stories."""

from tests.harness.world import BASE_POLICY

PROPERTIES = {"service": {"type": "string"}, "replicas": {"type": "integer"}}
CALLER_TOOLS = {
    "deploy": {"schema": {"type": "object", "properties": PROPERTIES, "required": ["service"]}},
    "scale": {"schema": {"type": "object", "properties": PROPERTIES | {"replicas": {"type": "integer", "default": 2}}}},
    "Bash": {},
    "get_logs": {},
}
POLICY = f"""{BASE_POLICY}gates:
  - {{name: changes, tools: [deploy, scale, Bash, issue_refund], gate_type: mandatory, approvers: [cs_lead],
     decisions: [approve, edit, reject, respond]}}
"""


async def cards(world, count):
    await world.slack.until(lambda: len(world.cards()) >= count, 60)
    return world.cards()


async def card(world):
    return (await cards(world, 1))[0]


async def states(world):
    return [row["state"] for row in await world.sql("SELECT state FROM actions ORDER BY id")]

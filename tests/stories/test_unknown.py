"""A call is sent, and no answer comes."""

import sys
from pathlib import Path

from tests.scripted import call
from tests.world import ALEX, BASE_POLICY, JIWOO, MINA, PAT

FLAKY = str(Path(__file__).parents[1] / "flaky_server.py")
GATED = "gates: [{name: risky, tools: [crash, sleep], gate_type: mandatory, approvers: [cs_lead]}]\n"


async def start(world, policy):
    server = {"command": sys.executable, "args": [FLAKY], "cwd": world.policy_file.parent}
    await world.start(policy, mcp_servers={"flaky": server})


async def test_the_turn_pauses_until_an_approver_says_what_happened(world):
    await start(world, BASE_POLICY + GATED)
    card = await world.request(call("crash"))
    await world.click(MINA, card, "Approve")
    assert card.buttons == ["It ran", "It did not run"] == world.cards(PAT)[0].buttons
    assert world.slack.messages("#approvals", card)[-1].pings == {MINA}
    assert "no answer came" in world.said()[0]
    assert len(world.model.seen) == 1

    for user in (ALEX, JIWOO):
        await world.click(user, card, "It ran")
        assert "Only an approver" in world.whispered(user)[0]
    await world.skip(hours=24)
    assert sum(message.pings == {MINA} for message in world.slack.messages("#approvals", card)) == 2

    await world.click(MINA, card, "It ran")
    assert "confirmed that the call ran" in world.model.last_results[0]
    assert not world.cards(PAT)[0].buttons


async def test_an_unreviewed_call_that_times_out_goes_to_the_admins(world):
    await start(world, BASE_POLICY.replace('"get_*"', "sleep") + "tools: {sleep: {timeout_seconds: 0.3}}")
    card = await world.request(call("sleep", seconds=30), where=PAT)
    await world.click(PAT, card, "It did not run")
    assert world.model.last_results[0].startswith("Not run")
    assert [event.kind for event in await world.events()][-3:] == ["unknown", "asked", "failed"]


async def test_a_call_whose_server_is_down_fails_without_being_sent(world, monkeypatch):
    monkeypatch.setattr("agent.runner.SERVER_PATIENCE", 0.1)
    await world.start()
    card = await world.request()
    world.company.kill()
    await world.click(MINA, card, "Approve")
    assert (await world.action()).state == "failed"
    assert world.model.last_results[0].startswith("Not run")

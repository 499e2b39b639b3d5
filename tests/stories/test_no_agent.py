"""The path of a call, from submission to its run, with no conversation and no agent."""

import pytest

from countersign.calls.proposal import InvalidArguments, Proposal, UnknownTool
from tests.harness.world import JIWOO, PAT, THEO, YUNA, with_levels


async def submit(world, tool="issue_refund", key="first", **arguments):
    arguments = {"order_id": "C002", "amount": 60_000, "reason": "damaged"} | arguments
    requester = await world.ledger.identify(JIWOO)
    action = await world.replicas[0].intake.submit(Proposal(tool, arguments, requester, key, reason="It broke."))
    await world.settle()
    return action


async def test_a_call_is_submitted_approved_and_run(running):
    await submit(running)
    (card,) = running.cards()
    assert "It broke." in card.plain and "Waiting for" in running.said(JIWOO)[0]
    assert not running.company.writes

    await running.click(YUNA, card, "Approve")
    assert running.company.refunds == [60_000] and (await running.action()).state == "done"
    assert "Done" in running.said(JIWOO)[0]
    assert not running.model.seen and not await running.sql("SELECT FROM conversations")


async def test_a_call_that_no_gate_holds_runs_once_however_often_it_is_submitted(running):
    first, second = await submit(running, amount=1000), await submit(running, amount=1000)
    assert first.id == second.id and running.company.refunds == [1000]


async def test_a_call_that_does_not_fit_stores_nothing(running):
    with pytest.raises(InvalidArguments, match="amount"):
        await submit(running, amount="lots")
    with pytest.raises(UnknownTool):
        await submit(running, tool="print_money")
    assert not await running.sql("SELECT FROM actions")


async def test_it_escalates_with_its_context_and_waits_out_a_pause(world):
    kinds = "[inquiry, attempted_actions, full_conversation, system_logs, full_audit_trail]"
    await world.start(with_levels(f"{{level: 1, target: team_lead, context_to_include: {kinds}}}"))
    await submit(world)
    await world.skip(hours=1)
    (card,) = world.cards(THEO)
    assert any("A-1001 issue_refund" in text for text in world.said(THEO, card))

    await world.slack.command(PAT, "pause")
    await world.click(THEO, card, "Approve")
    assert not world.company.writes
    await world.slack.command(PAT, "resume")
    await world.settle()
    assert world.company.refunds == [60_000]

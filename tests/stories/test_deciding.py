"""A gated call becomes a card, and people decide it."""

import asyncio
import json

import pytest

from tests.harness.scripted_model import call, refund
from tests.harness.world import ALEX, BASE_POLICY, FELIX, GUEST, JIWOO, MINA, OMAR, OUTSIDER, POLICY, THEO, YUNA, ref_of


async def test_the_card_says_all_that_an_approver_needs(running):
    card = await running.request()
    for expected in (
        "A-1001",
        "@Jiwoo Han",
        "Please refund 60,000 on order C002",
        "The customer is owed this.",
        "60,000",
        "amount > 50000",
        "@Yuna Seo, @Omar Haddad, @Mina Park",
        "then it goes to Team lead",
    ):
        assert expected in card.plain
    assert card.buttons == ["Approve", "Edit", "Reject", "Escalate", "Ask"]
    assert "issue_refund" in card.text
    assert running.slack.messages(JIWOO)[-1].buttons == ["Add a note", "Withdraw"]
    assert not running.company.writes


async def test_approving_runs_the_call_once_and_closes_the_card(running):
    card = await running.request()
    stale = card.snapshot()
    await asyncio.gather(*(running.slack.click(user, stale, "Approve") for user in (MINA, MINA, MINA)))
    await running.settle()

    (received,) = running.company.sql("SELECT * FROM calls")
    assert json.loads(received["arguments"]) == refund()["args"]
    assert received["action_id"] == ref_of(card)
    assert json.loads(received["requester"]) == {"id": JIWOO, "email": "jiwoo@example.com"}
    assert json.loads(received["approvers"]) == [{"id": MINA, "email": "mina@example.com"}]
    assert "Approved by @Mina Park" in card.plain and "Done" in card.plain and not card.buttons
    status, answer = running.said()
    assert "Approved by @Mina Park" in status and answer.startswith("Result")
    events = await running.events()
    assert [event.actor for event in events if event.kind == "refused"] == [MINA]
    assert [(event.kind, event.actor, event.role) for event in events if event.kind != "refused"] == [
        ("proposed", JIWOO, "requester"),
        ("asked", "system", ""),
        ("voted", MINA, "cs_lead"),
        ("approved", MINA, "cs_lead"),
        ("running", "system", ""),
        ("done", "system", ""),
    ]


async def test_a_rejection_reaches_the_model_and_the_requester_with_its_reason(running):
    card = await running.request()
    assert await running.fill(YUNA, card, "Reject", {"Reason": "사진이 없어요 <!here>"}) == {}
    assert not running.company.writes
    assert running.model.last_results == ["Not run. It was rejected. Reason: 사진이 없어요 <!here>"]
    assert "사진이 없어요" in running.said()[0]
    assert "Rejected by @Yuna Seo" in card.plain and not card.buttons
    assert card.mentions == {JIWOO, YUNA}


async def test_an_edit_runs_what_the_editor_wrote_and_everyone_learns_of_it(running):
    card = await running.request()
    assert await running.fill(MINA, card, "Edit", {"Amount": "55000"}) == {}
    assert running.company.refunds == [55_000]
    assert "60,000 → 55,000" in card.plain and "Edited by @Mina Park" in card.plain
    assert "60,000 → 55,000" in running.said()[0]
    assert '"amount": 55000' in running.model.last_results[0].partition("\n\n")[0]


async def test_an_invalid_edit_is_marked_beside_its_field(running):
    card = await running.request()
    errors = await running.fill(MINA, card, "Edit", {"Amount": "0"})
    assert list(errors) == ["Amount"]
    assert (await running.action()).revision == 1


async def test_an_edit_cannot_slip_past_a_higher_gate_and_voids_older_cards(running):
    card = await running.request(refund(order_id="C003"))
    stale = card.snapshot()
    await running.fill(MINA, card, "Edit", {"Amount": "800000"})
    assert not running.company.writes and "@Felix Jung" in card.plain

    await running.click(FELIX, stale, "Approve")
    assert "has changed" in running.whispered(FELIX)[0]
    await running.click(MINA, card, "Approve")
    assert not running.company.writes
    await running.click(FELIX, card, "Approve")
    assert running.company.refunds == [800_000]


async def test_editing_an_amount_down_does_not_shed_the_gate(running):
    card = await running.request(refund(800_000, "C003"))
    await running.fill(FELIX, card, "Edit", {"Amount": "60000"})
    assert running.company.refunds == [60_000]
    assert [review.gate.name for review in (await running.action()).approval.reviews] == ["large"]


async def test_parallel_calls_are_decided_one_by_one_in_any_order(running):
    await running.ask(refund(60_000, "C002"), call("get_order", order_id="C001"), refund(70_000, "C003"), refund(1000))
    first, second = sorted(running.cards(), key=lambda card: "70,000" in card.plain)
    await running.click(MINA, second, "Approve")
    assert running.company.refunds == [] and "Approved by" in second.plain
    assert len(running.model.seen) == 1

    await running.fill(MINA, first, "Reject", {"Reason": "no"})
    await running.click(JIWOO, next(each for each in running.slack.messages(JIWOO) if each.buttons), "Continue")
    assert running.company.refunds == [70_000]
    assert ["rejected" in result for result in running.model.last_results] == [True, False, False, False]


async def test_those_who_may_not_decide_change_nothing_and_hear_why(world):
    await world.start(POLICY.replace("[mina@example.com]", f"[{JIWOO}, {GUEST}, {OUTSIDER}]"))
    card = await world.request()
    before = await world.action()
    for user, why in [
        (ALEX, "may not decide"),
        (THEO, "may not"),
        (JIWOO, "your own"),
        (GUEST, "full members"),
        (OUTSIDER, "full members"),
    ]:
        for label in card.buttons:
            await world.click(user, card, label)
        assert [why in text for text in world.whispered(user)] == [True] * 5
    assert not world.slack.modals
    assert await world.action() == before


async def test_roles_are_read_at_the_click(running):
    card = await running.request()
    running.slack.groups["cs-agents"].members = [ALEX, OMAR]
    running.slack.people[OMAR].deleted = True
    await running.skip(seconds=61)
    for user in (YUNA, OMAR):
        await running.click(user, card, "Approve")
    assert not running.company.writes
    await running.click(ALEX, card, "Approve")
    assert running.company.refunds == [60_000]


@pytest.mark.parametrize("label", ["Approve", "Edit", "Reject"])
async def test_a_withdrawn_request_cannot_be_decided(running, label):
    card = await running.request()
    stale = card.snapshot()
    await running.click(JIWOO, running.slack.messages(JIWOO)[-1], "Withdraw")
    await running.click(MINA, stale, label)
    assert running.whispered(MINA) == ["A-1001 was withdrawn. Nothing changed."]
    assert "Withdrawn" in card.plain and not card.buttons and not running.company.writes
    assert "withdrew" in running.model.last_results[0]


async def test_a_form_left_open_on_a_closed_request_keeps_what_was_typed(running):
    card = await running.request()
    await running.click(YUNA, card, "Reject")
    await running.click(MINA, card, "Approve")
    assert await running.slack.submit(YUNA, {"Reason": "no"}) == {
        "Reason": "A-1001 was already approved. Nothing changed."
    }


async def test_a_message_in_a_paused_thread_is_held_and_blocks_no_other(running):
    dm = await running.ask()
    await running.say("any news?", thread=dm)
    held = running.slack.messages(JIWOO, dm)[-1]
    assert "A-1001" in held.plain and held.buttons == ["Withdraw"]
    other = await running.say("something else")
    assert running.said(JIWOO, other) == ["Heard: something else"]

    await running.click(MINA, running.cards()[0], "Approve")
    assert [text[:6] for text in running.said(JIWOO, dm)[-2:]] == ["Result", "Heard:"]


async def test_a_tools_error_goes_to_the_model_and_the_card_says_only_that_it_failed(running):
    card = await running.request(refund(300_000, "C002"))
    await running.click(MINA, card, "Approve")
    assert (await running.action()).state == "failed"
    assert "Failed" in card.plain and "240,000" not in card.plain
    assert "240,000" in running.model.last_results[0]


async def test_approving_a_shortened_call_shows_all_of_it_first(running):
    card = await running.request(refund(reason="line\n" * 300 + "the-hidden-end"))
    assert "the-hidden-end" not in card.plain
    await running.click(MINA, card, "Approve")
    assert (await running.action()).state == "pending"
    assert "the-hidden-end" in (await running.slack.modal(MINA)).plain
    assert await running.slack.submit(MINA) == {}
    await running.settle()
    assert (await running.action()).state == "done"


async def test_a_request_outlives_a_restart_and_no_policy_edit_releases_it(running):
    first, second = await running.request(refund(60_000)), await running.request(refund(70_000))
    await running.restart(POLICY.replace("amount > 50000,", "amount > 99999999,"))
    await running.fill(MINA, first, "Reject", {"Reason": "no"})
    assert not running.company.writes and second.buttons
    await running.click(MINA, second, "Approve")
    assert len(running.company.refunds) == 1


async def test_a_tool_that_is_no_longer_offered_does_not_run(running):
    card = await running.request()
    await running.restart(BASE_POLICY)
    await running.click(MINA, card, "Approve")
    assert "Stopped by the policy" in card.plain and not running.company.writes


@pytest.mark.parametrize("weakened", ["gate_type: advisory", "gate_type: mandatory, approvers: [cs_lead]"])
async def test_a_policy_edit_and_an_edit_together_release_nothing(world, weakened):
    policy = POLICY.replace("[cs_agent, cs_lead],", "[cs_agent, cs_lead], approvals_required: 2,")
    await world.start(policy)
    card = await world.request(refund(order_id="C003"))
    large = f"  - {{name: large, tools: [issue_refund], condition: amount > 500000, replaces: [small], {weakened}}}"
    await world.restart(policy[: policy.index("  - {name: large")] + large)
    await world.fill(MINA, card, "Edit", {"Amount": "600000"})
    assert not world.company.writes and "1 of 2" in card.plain

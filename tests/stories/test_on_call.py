"""A role is whoever is on call in a PagerDuty schedule."""

import asyncio
from datetime import timedelta

import pytest
from pydantic import SecretStr

from tests.harness.world import GUEST, HANA, PAT, SORA, THEO, with_gate

LADDER = "approvers: [oncall], timeout_hours: 24, escalation_on_timeout: head"


def on_call(terms=LADDER):
    return with_gate(terms).replace("roles:\n", 'roles:\n  oncall: ["pagerduty:PSCHED1"]\n')


@pytest.fixture
def world(world, timings):
    timings.on_call_wait = 30
    world.slack.now = world.clock.now
    return world


async def later(world, **span):
    world.clock.skip(timedelta(**span))
    await asyncio.gather(*(replica.on_call.look(replica.ledger) for replica in world.replicas))
    await asyncio.gather(*(replica.people.run() for replica in world.replicas))
    await world.settle()


async def test_the_request_moves_at_the_handover_and_who_went_off_call_can_no_longer_decide(world):
    await world.start(on_call())
    card = await world.request()
    assert "@Sora Kang" in card.plain
    await world.click(THEO, card, "Approve")
    assert "You may not decide" in world.whispered(THEO)[0]

    world.clock.skip(timedelta(hours=8))
    await world.click(SORA, card, "Approve")  # before any tick has seen the handover
    assert "You may not decide" in world.whispered(SORA)[0]
    await later(world, minutes=1)
    assert "@Theo Yoon" in card.plain and "@Sora Kang" not in card.plain
    assert await world.details("deciders_changed") == [{"gate": "refunds", "added": [THEO], "removed": [SORA]}]
    await world.click(THEO, world.cards(THEO)[0], "Approve")
    assert world.company.refunds == [60_000]


async def test_in_an_outage_the_last_holder_stands_over_a_restart_and_then_it_steps_up_and_admins_hear_once(world):
    await world.start(on_call())
    first, second = await world.request(), await world.request()
    world.slack.fail("oncalls", "503", times=1000)
    await later(world, minutes=13)
    await world.restart()
    await world.start(on_call())
    await world.click(SORA, first, "Approve")
    assert world.company.refunds == [60_000] and not world.said(PAT)

    await later(world, minutes=2)
    await later(world, minutes=1)
    for user in (SORA, THEO):
        await world.click(user, second, "Approve")
        assert "You may not decide" in world.whispered(user)[0]
    (news,) = world.said(PAT)
    assert "cannot tell who is on call in PSCHED1" in news and "503" in news
    assert world.cards(HANA) and world.company.refunds == [60_000]

    world.slack.fail("oncalls", "", times=0)
    await later(world, minutes=1)
    assert world.said(PAT)[1:] == ["PagerDuty says again who is on call in PSCHED1."]
    await world.click(SORA, second, "Approve")
    assert world.company.refunds == [60_000, 60_000]


async def test_a_grant_ends_with_its_granters_shift(world):
    await world.start(on_call(LADDER + ", grant: {minutes: 30}"))
    dm = await world.ask()
    await world.click(SORA, world.cards()[0], "Allow for 30 min")
    await world.ask(thread=dm)
    assert world.company.refunds == [60_000, 60_000]
    world.slack.schedules["PSCHED1"].hand_over(world.clock.now())
    await later(world, seconds=30)
    card = await world.request(thread=dm)
    assert "@Theo Yoon" in card.plain and "Approve" in card.buttons and len(world.company.refunds) == 2


@pytest.mark.parametrize(("turns", "told"), [([], 0), (["elsewhere@example.com"], 1), ([GUEST], 1)])
async def test_with_nobody_in_slack_on_call_it_steps_up_at_once(world, turns, told):
    world.slack.schedules["PSCHED1"].turns = turns
    await world.start(on_call())
    await world.ask()
    await later(world, minutes=1)
    assert ["no full member of this workspace has that email" in news for news in world.said(PAT)] == [True] * told
    await world.click(HANA, world.cards(HANA)[0], "Approve")
    assert world.company.refunds == [60_000]


async def test_a_wrong_token_gives_nobody_the_role_and_the_admins_hear_of_it_and_of_the_stuck_request(world):
    world.settings["pagerduty_api_token"] = SecretStr("made-up-secret")
    await world.start(on_call("approvers: [oncall]"))
    card = await world.request()
    await world.click(SORA, card, "Approve")
    news, stuck = world.said(PAT)
    assert "must be a REST API key" in news and "made-up-secret" not in news and "is stuck" in stuck
    assert not world.company.refunds


async def test_a_click_does_not_wait_for_a_pagerduty_that_hangs(world, timings):
    await world.start(on_call())
    card = await world.request()
    timings.on_call_wait = 0.05
    timings.on_call_timeout = 600
    world.slack.fail("oncalls", "hang")
    world.clock.skip(timedelta(minutes=1))
    await world.click(SORA, card, "Approve")
    assert world.company.refunds == [60_000] and world.slack.calls["oncalls"] == 2


async def test_a_gate_for_those_on_call_still_holds_their_calls_when_nobody_knows_who_they_are(world):
    world.slack.fail("oncalls", "500", times=1000)
    await world.start(on_call("""approvers: [head], condition: '"oncall" in requester.roles'"""))
    card = await world.request(user=SORA)
    assert "PagerDuty cannot say whether the requester is on call" in card.plain and not world.company.refunds

"""A role is whoever is on call in a PagerDuty schedule."""

import asyncio
from datetime import timedelta

import pytest

from tests.harness.world import HANA, PAT, SORA, THEO, with_gate

LADDER = "approvers: [oncall], timeout_hours: 24, escalation_on_timeout: head"


def on_call(terms=LADDER):
    return with_gate(terms).replace("roles:\n", 'roles:\n  oncall: ["pagerduty:PSCHED1"]\n')


@pytest.fixture
def world(world):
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

"""Levels that page the same service each open an alert of their own."""

from tests.harness.world import MINA, with_levels

POLICY = with_levels(
    "{level: 1, target: senior, sla_minutes: 30, notification_channels: [pagerduty]}",
    "{level: 2, target: team_lead, sla_minutes: 30, notification_channels: [pagerduty]}",
    "{level: 3, target: head, notification_channels: [pagerduty]}",
)


def alerts(world, action):
    return [page.alert for page in world.slack.pages if page.action == action]


async def test_each_level_opens_an_alert_that_a_retry_joins_and_the_end_resolves(world):
    await world.start(POLICY)
    await world.start(POLICY)
    card = await world.request()
    await world.skip(hours=1)
    world.slack.fail("pagerduty", "lost_answer")
    await world.skip(minutes=30)
    await world.restart()
    await world.skip(minutes=30)
    first, second, again, third = alerts(world, "trigger")
    assert second == again and len({first, second, third}) == 3

    await world.click(MINA, card, "Approve")
    assert alerts(world, "resolve") == [first, second, third]


async def test_levels_that_were_reached_during_an_outage_are_apart_too(world):
    await world.start(POLICY)
    card = await world.request()
    world.slack.fail("pagerduty", "500", times=1000)
    await world.skip_without_settling(hours=1)
    await world.skip_without_settling(minutes=30)
    world.slack.fail("pagerduty", "500", times=0)
    await world.settle()
    await world.click(MINA, card, "Approve")
    assert len(alerts(world, "resolve")) == 2 and set(alerts(world, "resolve")) == set(alerts(world, "trigger"))


async def test_levels_that_an_earlier_release_paged_under_one_key_are_resolved_under_it(world):
    await world.start(POLICY)
    card = await world.request()
    await world.skip(hours=1)
    await world.skip(minutes=30)
    await world.sql("UPDATE posts SET digest = '' WHERE subject = 'A-1001:pages'")
    await world.skip(minutes=30)
    await world.click(MINA, card, "Approve")
    first, _, third = alerts(world, "trigger")
    assert alerts(world, "resolve") == [first, third]

"""Pages, against the sandbox's strict Events API."""

from tests.harness.world import MINA, PAT, SORA, with_levels

FIRST = "{level: 1, target: senior, sla_minutes: 30, notification_channels: [slack, email, pagerduty]}"
SECOND = """{level: 2, target: head, notification_channels: [pagerduty], context_to_include: [inquiry],
    pagerduty: {severity: critical, routing_key: "${NIGHT_KEY}"}}"""
NIGHT_KEY = "n" * 32


def sent(world):
    return [(page.action, page.body["routing_key"]) for page in world.slack.pages]


async def test_each_level_pages_its_own_service_and_an_expiry_resolves_both(world, monkeypatch):
    monkeypatch.setenv("NIGHT_KEY", NIGHT_KEY)
    await world.start(with_levels(FIRST, SECOND))
    card, keys = await world.request(), [world.slack.routing_key, NIGHT_KEY]
    await world.skip(hours=1)
    await world.skip(minutes=30)
    bodies = [page.body for page in world.slack.pages]
    assert [body["payload"]["severity"] for body in bodies] == ["error", "critical"]
    assert bodies[0]["links"][0]["href"].endswith(card.ts.replace(".", ""))
    assert "C002" not in str(bodies) and "damaged" not in str(bodies)

    await world.skip(hours=24)
    assert sent(world) == [(action, key) for action in ("trigger", "resolve") for key in keys]
    assert [page.alert for page in world.slack.pages[:2]] == [page.alert for page in world.slack.pages[2:]]
    assert len(await world.details("paged")) == len(await world.details("page_resolved")) == 2
    stored = str([await world.sql(f"SELECT * FROM {table}") for table in ("actions", "events", "posts")])
    assert not any(key in stored for key in keys)


async def test_an_outage_holds_up_no_mail_and_a_trigger_whose_answer_was_lost_is_resolved(world):
    slack = world.slack
    await world.start(with_levels(FIRST))
    card = await world.request()
    slack.fail("pagerduty", "lost_answer")
    slack.fail("pagerduty", "500", times=100)
    await world.skip_without_settling(hours=1)
    await slack.until(lambda: slack.pages and slack.mail and world.cards(SORA))
    await world.skip_without_settling(minutes=6)
    await slack.wait_for(PAT, "has been failing")

    await slack.click(MINA, card, "Approve")
    await slack.wait_for("#approvals", "Approved by")
    slack.fail("pagerduty", "500", times=0)
    await world.settle()
    assert [page.action for page in slack.pages] == ["trigger", "resolve"]
    assert len(world.said(PAT)) == 1


async def test_a_busy_service_is_retried_but_a_refusal_and_a_missing_key_are_only_recorded(world, monkeypatch):
    monkeypatch.delenv("NIGHT_KEY", raising=False)
    await world.start(with_levels(FIRST, SECOND))
    card = await world.request()
    world.slack.fail("pagerduty", "ratelimited")
    world.slack.fail("pagerduty", "400")
    await world.skip(hours=1)
    await world.skip(minutes=30)
    assert world.slack.calls["pagerduty"] == 2 and "answered 400" in world.said(PAT)[0]
    assert [(each["channel"], each["level"]) for each in await world.details("notification_failed")] == [
        ("pagerduty", 1)
    ]
    (skipped,) = await world.details("notification_skipped")
    assert skipped["level"] == 2 and "Set NIGHT_KEY" in skipped["error"]
    await world.click(MINA, card, "Approve")
    assert len(world.company.writes) == 1

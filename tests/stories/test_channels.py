"""Finding the approval channel, and reaching those who are not in it."""

import pytest

from sandbox.directory import Channel
from tests.harness.world import MINA, PAT, POLICY


def crowd(slack, count, members):
    """Puts so many channels ahead of #approvals."""
    others = {f"C{number}": Channel(f"C{number}", f"team-{number}", set(members)) for number in range(count)}
    slack.channels = others | slack.channels


async def test_a_channel_is_found_in_one_call_among_thousands(world):
    crowd(world.slack, 5000, members=[MINA])
    await world.start()
    assert (await world.request()).buttons
    assert (world.slack.calls["users.conversations"], world.slack.calls["conversations.list"]) == (1, 0)


async def test_a_listing_that_meets_the_rate_limit_goes_on_from_where_it_was(world):
    crowd(world.slack, 500, members=[world.slack.bot_user_id])
    for how in ("ok", "ok", "ratelimited"):
        world.slack.fail("users.conversations", how)
    await world.start()
    assert (await world.request()).buttons and world.slack.calls["users.conversations"] == 4


async def test_a_channel_that_does_not_exist_is_routed_around_until_it_does(world):
    await world.start(POLICY.replace("#approvals", "#refunds"))
    assert (await world.request(where=MINA)).buttons
    assert "channel_not_found" in world.said(PAT)[0] and "invite me" in world.said(PAT)[0]

    world.slack.channels["C0REFUNDS"] = Channel("C0REFUNDS", "refunds", {world.slack.bot_user_id, MINA})
    card = await world.request(where="#refunds")
    await world.click(MINA, card, "Approve")
    assert "Done" in card.plain


@pytest.mark.parametrize("error", ["rate_limited", "team_added_to_org"])
async def test_a_passing_error_loses_no_card_and_makes_nobody_a_stranger(running, error):
    for method in ("users.conversations", "chat.postMessage", "users.lookupByEmail", "usergroups.list"):
        running.slack.fail(method, error)
    card = await running.request()
    await running.skip(seconds=15)
    assert "@Yuna Seo, @Omar Haddad, @Mina Park" in card.plain and not running.said(PAT)

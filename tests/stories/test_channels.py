"""Finding the approval channel, and reaching those who are not in it."""

import pytest

from sandbox.directory import Channel
from tests.harness.world import DANA, FELIX, MINA, PAT, POLICY, with_gate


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


async def test_from_the_first_reminder_on_an_approver_outside_the_channel_hears_by_dm(world):
    channel = world.slack.channels["C0APPROVALS"]
    channel.is_private = True
    channel.members.remove(DANA)
    policy = with_gate("approvers: [finance], approvals_required: 2, timeout_hours: 1")
    await world.start(policy)
    await world.start(policy)
    card = await world.request()
    await world.click(FELIX, card, "Approve")
    assert not world.said(DANA)

    await world.skip(hours=1)
    await world.restart()
    await world.skip(hours=1)
    (copy,) = world.cards(DANA)
    assert [each.pings for each in world.slack.messages(DANA, copy)] == [{DANA}, {DANA}]
    assert not world.said(FELIX)

    await world.fill(DANA, copy, "Edit", {"Amount": "55000"})
    assert "was edited" in world.said(FELIX, world.cards(FELIX)[0])[0]
    await world.click(FELIX, card, "Approve")
    assert world.company.refunds == [55_000] and not copy.buttons

"""What people do in the sandbox reaches a real Bolt app, and its answers come back."""

import pytest

from sandbox.delivery import NO_ANSWER
from sandbox.files import File
from tests.sandbox.tiny_bot import over_socket

both_ways = pytest.mark.parametrize("bot", ["socket", "http"], indirect=True)


async def a_card(slack):
    await slack.send_dm("U0JIWOO", "Refund it")
    return await slack.wait_for("#approvals", "Refund it")


async def a_form(slack):
    await slack.click("U0MINA", await a_card(slack), "Edit")
    return await slack.modal("U0MINA")


@both_ways
async def test_a_dm_becomes_a_card_that_a_click_changes(slack, bot):
    dm = await slack.send_dm("U0JIWOO", "R&D <3 환불")
    assert dm.acked
    assert bot[0]["event"]["text"] == "R&amp;D &lt;3 환불"
    reply = await slack.wait_for("U0JIWOO", "Heard: R&D <3 환불", thread=dm)
    assert slack.messages("U0JIWOO", dm.ts) == [reply]

    card = await slack.wait_for("#approvals", "@Jiwoo Han asks")
    before = card.snapshot()
    assert await slack.click("U0MINA", card, "Approve")
    assert await slack.wait_for("#approvals", "Approved by @Mina Park") is card
    assert (card.buttons, before.buttons) == ([], ["Approve", "Edit", "Reject"])

    assert await slack.click("U0OMAR", before, "Reject")
    assert (await slack.wait_for("#approvals", "may not decide")).visible_to == "U0OMAR"
    assert len(slack.ack_seconds) == 3
    assert not slack.refusals


@both_ways
async def test_a_form_is_checked_by_the_client_and_then_by_the_app(slack, bot):
    form = await a_form(slack)
    assert (form.title, form.inputs["Amount"], form.inputs["Notify"]) == ("Edit the refund", "100", ["SMS"])
    assert await slack.submit("U0MINA", {"Amount": 1.5, "Reason": " "}) == {
        "Amount": "Enter a whole number.",
        "Reason": "Please complete this required field.",
    }
    assert await slack.submit("U0MINA", {"Reason": "too much"}) == {"Amount": "That is more than was paid."}
    assert await slack.submit("U0MINA", {"Amount": 70, "Tags": ["Late"], "Day": "2027-01-02"}) == {}
    state = {name: block["value"] for name, block in bot[-1]["view"]["state"]["values"].items()}
    assert (state["amount"]["value"], state["reason"]["value"]) == ("70", "Broken")
    assert state["currency"]["selected_option"]["value"] == "krw"
    assert state["tags"]["selected_options"][0]["value"] == "late"
    assert (state["speed"]["selected_option"], state["day"]["selected_date"]) == (None, "2027-01-02")
    assert not slack.modals


async def test_response_actions_move_through_the_stack(slack, bot):
    form = await a_form(slack)
    for depth in (2, 3):
        await slack.submit("U0MINA", {"Reason": "push"})
        assert len(slack.modals["U0MINA"].stack) == depth
    assert "push_limit_reached" in (await slack.submit("U0MINA", {"Reason": "push"}))[""]
    assert "invalid_errors" in (await slack.submit("U0MINA", {"Reason": "stray error"}))[""]
    await slack.submit("U0MINA", {"Reason": "update"})
    assert slack.modals["U0MINA"].plain == "Thanks"
    slack.close_modal("U0MINA")
    assert slack.modals["U0MINA"].previous is form
    await slack.submit("U0MINA", {"Reason": "clear"})
    assert not slack.modals


async def test_without_the_app_clicks_are_lost_and_events_are_retried(slack):
    slack.retry_delays = (0.05,) * 200
    async with over_socket(slack):
        await a_form(slack)
    await slack.until(lambda: not slack.delivery.sockets)
    assert await slack.submit("U0MINA") == {"": NO_ANSWER}
    assert not await slack.click("U0MINA", slack.messages("#approvals")[0], "Approve")
    dm = await slack.send_dm("U0ALEX", "Anyone?")
    assert not dm.acked
    async with over_socket(slack) as received:
        await slack.wait_for("#approvals", "Anyone?")
        await slack.until(lambda: dm.acked)
    assert [body["type"] for body in received] == ["event_callback"]


async def test_a_redelivery_can_reach_every_replica(slack, bot):
    dm = await slack.send_dm("U0JIWOO", "", files=[File("receipt.pdf")])
    async with over_socket(slack) as second:
        assert await slack.redeliver(dm, everywhere=True)
    assert bot[0] == bot[1] == second[0]
    assert bot[0]["event"]["subtype"] == "file_share"


async def test_what_is_sent_to_a_socket_that_has_gone_is_not_acked(slack, bot):
    card = await a_card(slack)
    assert not await slack.click("U0MINA", card, "Approve", socket=1)


async def test_an_edit_nests_the_message(slack, bot):
    dm = await slack.send_dm("U0JIWOO", "Refund it")
    assert await slack.edit_message(dm, "Keep it")
    event = bot[-1]["event"]
    assert (event["subtype"], event["message"]["ts"], event["message"]["text"]) == ("message_changed", dm.ts, "Keep it")
    assert "user" not in event


@pytest.mark.parametrize("silently", [False, True])
async def test_the_app_comes_back_after_its_socket_is_dropped(slack, bot, silently):
    await slack.drop_sockets(silently)
    await slack.connected()
    assert slack.calls["apps.connections.open"] >= 2
    assert (await a_card(slack)).buttons


async def test_a_mistake_in_a_test_says_what_is_there(slack, bot):
    await a_form(slack)
    slack.refusals.append("chat.update: msg_too_long")
    with pytest.raises(TimeoutError, match=r"(?s)Refund it.*msg_too_long"):
        await slack.wait_for("#approvals", "Never said", timeout=0.01)
    with pytest.raises(LookupError, match=r"no 'Aprove' button.*Approve"):
        await slack.click("U0MINA", slack.messages("#approvals")[0], "Aprove")
    with pytest.raises(LookupError, match=r"Amont.*Amount"):
        await slack.submit("U0MINA", {"Amont": 1})

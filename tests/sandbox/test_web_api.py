"""The Web API refuses what Slack refuses."""

import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError

from tests.sandbox.tiny_bot import FORM, actions, button, modal, section

CHANNEL = "C0APPROVALS"
RICH = [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [{"type": "text", "text": "x"}]}]}]


async def error_of(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


async def post(slack, client, text="Hello", **arguments):
    await client.chat_postMessage(channel=CHANNEL, text=text, **arguments)
    return slack.messages(CHANNEL)[-1]


async def test_membership_tokens_and_scopes(slack, client):
    assert "chat:write" in (await client.auth_test()).headers["x-oauth-scopes"]
    assert await error_of(client.auth_test(token="xoxb-other")) == "invalid_auth"
    assert await error_of(client.apps_connections_open(app_token=slack.bot_token)) == "not_allowed_token_type"
    assert await error_of(client.chat_postMessage(channel="#nowhere", text="x")) == "channel_not_found"
    channel = slack.channels[CHANNEL]
    channel.members.remove("U0MINA")
    assert await error_of(client.chat_postEphemeral(channel=CHANNEL, user="U0MINA", text="x")) == "user_not_in_channel"
    channel.is_archived = True
    assert await error_of(post(slack, client)) == "is_archived"
    assert [each["id"] for each in (await client.conversations_list(exclude_archived=True))["channels"]] == [
        "C0FINANCE",
        "C0SUPPORT",
    ]
    channel.members.remove(slack.bot_user_id)
    assert await error_of(post(slack, client)) == "not_in_channel"
    assert not (await client.conversations_info(channel=CHANNEL))["channel"]["is_member"]
    slack.scopes.remove("chat:write")
    assert await error_of(post(slack, client)) == "missing_scope"
    assert not slack.refusals


async def test_people_and_groups(slack, client):
    assert (await client.users_lookupByEmail(email="pat@example.com"))["user"]["id"] == "U0PLATFORM1"
    assert (await client.usergroups_list())["usergroups"][0]["handle"] == "cs-agents"
    assert (await client.usergroups_users_list(usergroup="S0CSAGENTS"))["users"] == ["U0YUNA", "U0OMAR"]
    assert await error_of(client.usergroups_users_list(usergroup="cs-agents")) == "no_such_subteam"
    slack.people["U0MINA"].deleted = True
    assert await error_of(client.users_lookupByEmail(email="mina@example.com")) == "users_not_found"
    assert await error_of(client.conversations_open(users="U0MINA")) == "user_disabled"
    slack.scopes.remove("users:read.email")
    assert "email" not in (await client.users_info(user="U0DANA"))["user"]["profile"]


async def test_updates(slack, client):
    metadata = {"event_type": "card", "event_payload": {"id": 1}}
    message = await post(slack, client, blocks=RICH, metadata=metadata)
    same = {"channel": CHANNEL, "ts": message.ts}
    assert await error_of(client.chat_update(**same, text="가" * 1334)) == "msg_too_long"
    assert await error_of(client.chat_update(**same, text="x", blocks=[section("x")])) == "block_mismatch"
    assert await error_of(client.chat_update(**same, text="x", blocks=[section("")])) == "invalid_blocks"
    assert len(slack.refusals) == 3
    await client.chat_update(**same, text="Now <@U0DANA>")
    assert (message.blocks, message.metadata, message.pings, message.mentions) == ([], metadata, set(), {"U0DANA"})
    await client.chat_delete(**same)
    assert await error_of(client.chat_update(**same, text="x")) == "message_not_found"
    dm = await client.chat_postMessage(channel="U0MINA", text="x")
    assert await error_of(client.chat_update(channel="U0MINA", ts=dm["ts"], text="y")) == "channel_not_found"


async def test_history_pages_without_replies_or_ephemerals(slack, client):
    metadata = {"event_type": "card", "event_payload": {"id": 1}}
    first, *rest = [await post(slack, client, str(number), metadata=metadata) for number in range(6)]
    await post(slack, client, "reply", thread_ts=first.ts, metadata=metadata | {"event_type": "has.dot"})
    await client.chat_postEphemeral(channel=CHANNEL, user="U0MINA", text="private")
    pages = [
        page["messages"] async for page in await client.conversations_history(channel=CHANNEL, oldest=first.ts, limit=2)
    ]
    assert [[each["text"] for each in page] for page in pages] == [["5", "4"], ["3", "2"], ["1"]]
    assert pages[0][0]["metadata"] == {"event_type": "card"}
    assert pages[0][0]["ts"] == rest[-1].ts
    thread = await client.conversations_replies(channel=CHANNEL, ts=first.ts, include_all_metadata=True)
    assert [each.get("metadata") for each in thread["messages"]] == [metadata, None]


async def test_a_trigger_is_brief_and_works_once(slack, client, bot):
    card = await post(slack, client, blocks=[actions(button("Nothing"))])
    await slack.click("U0MINA", card, "Nothing")
    trigger = bot[-1]["trigger_id"]
    view = (await client.views_open(trigger_id=trigger, view=modal("First", actions(button("Nothing")))))["view"]
    assert await error_of(client.views_open(trigger_id=trigger, view=FORM)) == "exchanged_trigger_id"
    await slack.click("U0MINA", await slack.modal("U0MINA"), "Nothing")
    await client.views_push(trigger_id=bot[-1]["trigger_id"], view=FORM)
    update = {"view_id": view["id"], "hash": view["hash"], "view": modal("Second")}
    await client.views_update(**update)
    assert await error_of(client.views_update(**update)) == "hash_conflict"
    assert [each.title for each in slack.modals["U0MINA"].stack] == ["Second", "Edit the refund"]
    slack.trigger_lifetime = 0
    await slack.click("U0MINA", card, "Nothing")
    assert await error_of(client.views_open(trigger_id=bot[-1]["trigger_id"], view=FORM)) == "expired_trigger_id"


async def test_a_response_url_replaces_the_card_and_takes_five_posts(slack, client, bot):
    card = await post(slack, client, blocks=[actions(button("Nothing"))])
    await slack.click("U0MINA", card, "Nothing")
    statuses = []
    for number in range(1, 7):
        async with aiohttp.request("POST", bot[-1]["response_url"], json={"text": str(number)}) as response:
            statuses.append(response.status)
    assert (statuses, card.plain) == ([200] * 5 + [404], "5")


@pytest.mark.parametrize(
    ("how", "error", "posted"),
    [
        ("ratelimited", SlackApiError, 0),
        ("500", SlackApiError, 0),
        ("restricted_action", SlackApiError, 0),
        ("hang", TimeoutError, 0),
        ("lost_answer", aiohttp.ClientError, 1),
    ],
)
async def test_a_failure_happens_once(slack, client, how, error, posted):
    slack.fail("chat.postMessage", how)
    call = asyncio.create_task(post(slack, client))
    await slack.until(lambda: slack.calls["chat.postMessage"])
    with pytest.raises(error):
        await asyncio.wait_for(call, 0.05 if how == "hang" else None)
    await post(slack, client)
    assert len(slack.messages(CHANNEL)) == posted + 1


@pytest.mark.parametrize(
    ("arguments", "pinged"),
    [
        ({"text": "@here"}, False),
        ({"text": "@here", "link_names": True}, True),
        ({"text": "&lt;!here&gt;"}, False),
        ({"text": "`<!channel>`"}, True),
        ({"text": "<!subteam^S0CSAGENTS>", "blocks": RICH}, True),
        ({"blocks": [section("@here")]}, True),
        ({"blocks": [section("@here", verbatim=True)]}, False),
        ({"blocks": [section("<@U0YUNA>", verbatim=True)]}, True),
    ],
)
async def test_who_is_notified(slack, client, arguments, pinged):
    assert ("U0YUNA" in (await post(slack, client, **arguments)).pings) == pinged


async def test_only_both_flags_stop_a_preview(slack, client):
    url = "https://example.com/a"
    assert (await post(slack, client, f"See {url}.", unfurl_links=False)).unfurls == [url]
    assert (await post(slack, client, url, unfurl_links=False, unfurl_media=False)).unfurls == []

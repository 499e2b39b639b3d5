"""DMs to the bot, and mentions of it in the policy's channels. Each is stored as a turn of its conversation."""

import re
from contextlib import suppress

from slack_bolt.async_app import AsyncApp

from bot.listeners.acknowledge import OUTAGES, Payload
from bot.slack.api import SlackApi
from bot.slack.directory import SlackDirectory
from bot.slack.files import attachments_in
from bot.views.mrkdwn import decode
from countersign.conversations import edits, turns
from countersign.ledger.conversation_ids import conversation_id
from countersign.ledger.ledger import Ledger
from countersign.text.i18n import say

TYPED_BY_A_PERSON = (None, "file_share", "thread_broadcast")
SLACK_ITSELF = ("USLACKBOT", "USLACK")  # their messages carry no `bot_id`


class Messages:
    def __init__(self, api: SlackApi, ledger: Ledger, directory: SlackDirectory, bot_user_id: str) -> None:
        self._api = api
        self._ledger = ledger
        self._directory = directory
        self._mention = re.compile(rf"<@{bot_user_id}(?:\|[^>]*)?>[,:]? ?")

    def register(self, app: AsyncApp) -> None:
        app.event("message")(self._on_message)
        app.event("app_mention")(self._on_mention)

    async def _on_message(self, event: Payload) -> None:
        if event.get("subtype") in ("message_changed", "message_deleted"):
            await self._on_change(event)
        elif _is_typed(event) and event.get("channel_type") == "im":
            await self._receive(_conversation(event["channel"], event), event)

    async def _on_mention(self, event: Payload) -> None:
        if not _is_typed(event) or _is_dm(event["channel"]):
            return
        if event["channel"] not in [await self._directory.channel(each) for each in self._ledger.policy.channels]:
            await self._point_to_dm(event)
            return
        conversation = _conversation(event["channel"], event)
        await self._receive(conversation, event)
        if event.get("edited"):  # Slack announces a mention again with each edit, which may be what added it
            await edits.edit(self._ledger.database, conversation, event["ts"], self._text_of(event))

    async def _on_change(self, event: Payload) -> None:
        before, after = event.get("previous_message") or {}, event.get("message") or {}
        if not _is_typed(before):
            return
        if not _is_dm(event["channel"]) and not self._mention.search(f"{before.get('text')} {after.get('text')}"):
            return
        conversation = _conversation(event["channel"], before)
        if not after or after.get("subtype") == "tombstone":  # which is left of a message that has replies
            await edits.delete(self._ledger.database, conversation, before["ts"])
        elif after.get("edited") and after.get("text") != before.get("text"):  # a preview changes only `attachments`
            await edits.edit(self._ledger.database, conversation, before["ts"], self._text_of(after))

    async def _receive(self, conversation: str, message: Payload) -> None:
        await turns.receive(
            self._ledger.database,
            conversation,
            message["ts"],
            message["user"],
            self._text_of(message),
            self._ledger.clock.now(),
            attachments_in(message),
        )

    def _text_of(self, message: Payload) -> str:
        typed = decode(self._mention.sub("", message.get("text") or ""))
        return "\n\n".join(filter(None, [typed, *map(_forwarded, message.get("attachments") or [])]))

    async def _point_to_dm(self, mention: Payload) -> None:
        reader = {"channel": mention["channel"], "user": mention["user"], "thread_ts": mention.get("thread_ts")}
        text = say("I don't take requests in this channel. Send me a DM.")
        with suppress(*OUTAGES):
            await self._api.call("chat_postEphemeral", text=text, **reader)


def _is_typed(message: Payload) -> bool:
    is_a_persons = message.get("user") not in (None, *SLACK_ITSELF) and not message.get("bot_id")
    return is_a_persons and message.get("subtype") in TYPED_BY_A_PERSON


def _is_dm(channel: str) -> bool:
    return channel.startswith("D")


def _conversation(channel: str, message: Payload) -> str:
    speaker = None if _is_dm(channel) else message["user"]
    return conversation_id(channel, message.get("thread_ts") or message["ts"], speaker)


def _forwarded(attachment: Payload) -> str:
    """The message that it holds, as a quotation. Nothing for the preview of a web page."""
    text = decode("\n".join(filter(None, map(attachment.get, ("pretext", "title", "text"))))).strip()
    if not text or not (attachment.get("is_share") or attachment.get("is_msg_unfurl")):
        return ""
    author = " ".join((attachment.get("author_name") or attachment.get("author_subname") or "").split())
    heading = say("Forwarded from {author}:", author=author) if author else say("Forwarded:")
    return "\n".join([heading, *(f"> {line}" for line in text.splitlines())])

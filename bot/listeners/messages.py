"""DMs to the bot. Each is stored as a turn of its conversation."""

from slack_bolt.async_app import AsyncApp

from bot.listeners.acknowledge import Payload
from bot.views.mrkdwn import decode
from countersign.conversations import turns
from countersign.ledger.ledger import Ledger

TYPED_BY_A_PERSON = (None, "file_share", "thread_broadcast")


def listen_for_messages(app: AsyncApp, ledger: Ledger) -> None:
    @app.event("message")
    async def on_message(event: Payload) -> None:
        is_typed = event.get("subtype") in TYPED_BY_A_PERSON and "user" in event and not event.get("bot_id")
        if is_typed and event.get("channel_type") == "im":
            await turns.receive(
                ledger.database,
                turns.conversation_id(event["channel"], event.get("thread_ts") or event["ts"]),
                event["ts"],
                event["user"],
                decode(event.get("text") or ""),
                ledger.clock.now(),
                has_file=bool(event.get("files")),
            )

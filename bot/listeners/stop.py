"""The listener for the Stop button on the agent's progress message."""

from contextlib import suppress

from slack_bolt.async_app import AsyncApp

from bot.listeners.acknowledge import OUTAGES, Payload, button_listener
from bot.slack.api import SlackApi
from bot.views.button_value import read_number
from countersign.ledger.change import NotAllowed
from countersign.ledger.ledger import Ledger
from countersign.ledger.stop import stop_turn
from countersign.text.i18n import message


def listen_for_stop(app: AsyncApp, api: SlackApi, ledger: Ledger) -> None:
    async def stop(body: Payload, turn: str) -> None:
        if await stop_turn(ledger, read_number(turn), body["user"]["id"]):
            return
        with suppress(*OUTAGES):  # a crash or an outage may have left the sign up
            await api.call("chat_delete", channel=body["container"]["channel_id"], ts=body["container"]["message_ts"])
        raise NotAllowed(message("I had already finished, so nothing was stopped."))

    app.action("stop")(button_listener(api, stop))

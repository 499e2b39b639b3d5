"""Keeps a Socket Mode ack within Slack's limit. Over it, Slack closes the socket, which all users share.

An answer that is too large follows its ack through the Web API. A form's errors cannot, so they are shortened.
"""

import asyncio
import json
from typing import Any

import structlog
from slack_sdk.socket_mode.response import SocketModeResponse

from bot.slack.api import SlackApi, SlackRefused
from bot.views.blocks import modal, section
from bot.views.mrkdwn import shorten
from countersign.db.job import TryLater
from countersign.text.i18n import say

log = structlog.get_logger()
Payload = dict[str, Any]

LARGEST_ACK = 20_480  # bytes
ERROR_LENGTHS = (1000, 500, 250, 120)
SECONDS_BETWEEN_TRIES = (0.1, 0.3, 1, 3, 10)


def split_answer(envelope_id: str, answer: Payload | None) -> tuple[Payload | None, Payload | None]:
    """Return what the ack carries, and what `send_rest` must send after it."""
    if _fits(envelope_id, answer):
        return answer, None
    match answer:
        case {"errors": dict(errors)}:
            return _fewer_words(envelope_id, errors), None
        case {"response_action": action, "view": dict(view)}:
            # Slack knows this id only once it has acted on the ack, so the placeholder cannot overwrite the view.
            name = {"external_id": envelope_id}
            waiting = section(say("Loading… If nothing appears, close this and open it again from the card."))
            placeholder = modal(view["title"]["text"], [waiting], close=say("Close")) | name
            return {"response_action": action, "view": placeholder}, {"view": view | name}
    return None, answer


async def send_rest(api: SlackApi, request: Payload, rest: Payload) -> None:
    """Send a form's view, or a command's answer. Call it after the ack."""
    for seconds in (*SECONDS_BETWEEN_TRIES, None):
        try:
            if view := rest.get("view"):
                await api.call("views_update", external_id=view["external_id"], view=view)
            else:
                await api.respond(request["response_url"], rest["text"], rest.get("blocks", []))
            return
        except (SlackRefused, TryLater) as failure:
            if seconds is None:
                log.warning("answer_not_shown", error=str(failure))
            else:
                await asyncio.sleep(seconds)


def _fits(envelope_id: str, answer: Payload | None) -> bool:
    """Measure as the SDK writes a frame: in ASCII, with six bytes for a Korean syllable."""
    return len(json.dumps(SocketModeResponse(envelope_id, answer).to_dict())) <= LARGEST_ACK


def _fewer_words(envelope_id: str, errors: dict[str, str]) -> Payload:
    """Shorten each error, and then leave out the last ones. Those are shown when the form is next submitted."""
    answer: Payload = {"response_action": "errors"}
    for length in ERROR_LENGTHS:
        answer["errors"] = {block_id: shorten(text, length) for block_id, text in errors.items()}
        if _fits(envelope_id, answer):
            break
    while not _fits(envelope_id, answer):
        answer["errors"].popitem()
    return answer

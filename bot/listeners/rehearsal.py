"""Answers the click and the form of `doctor --rehearse`, and notes where Slack differs from what the bot relies on.

Slack may hand a payload to any process of the app, so every replica listens, and so does the doctor when none runs.
Nothing is stored: findings are posted in the card's thread, where the doctor reads them.
"""

import json
from functools import partial

from slack_bolt.async_app import AsyncApp

from bot.listeners.acknowledge import Payload, button_listener, form_listener
from bot.slack.api import SlackApi, SlackRefused
from bot.views.button_value import Garbled
from bot.views.edit_form import read_form
from bot.views.rehearsal import BUTTON_VALUE, REHEARSAL, findings_reply, rehearsal_card, rehearsal_form
from bot.views.samples import ARGUMENTS, SCHEMA
from countersign.db.job import TryLater


def listen_for_rehearsal(app: AsyncApp, api: SlackApi) -> None:
    app.action(REHEARSAL)(button_listener(api, partial(_on_click, api)))
    app.view(REHEARSAL)(form_listener(partial(_on_submit, api)))


async def _on_click(api: SlackApi, body: Payload, value: str) -> None:
    channel, ts = body["container"].get("channel_id"), body["container"].get("message_ts")
    if not (channel and ts):
        raise Garbled
    differences = [] if value == BUTTON_VALUE else [f"The button's value came back as {value!r}, not {BUTTON_VALUE!r}."]
    step = "click"
    try:
        await api.call("views_open", trigger_id=body["trigger_id"], view=rehearsal_form(f"{channel} {ts}"))
    except (SlackRefused, TryLater) as error:
        step = "unopened"
        differences.append(f"views.open did not open the form: {error}.")
    try:
        if url := body.get("response_url"):
            await api.replace(url, *rehearsal_card(body["user"]["id"]))
        else:
            differences.append("The click had no response_url.")
    except (SlackRefused, TryLater) as error:
        differences.append(f"The card could not be updated through the click: {error}.")
    await _report(api, channel, ts, step, differences)


async def _on_submit(api: SlackApi, body: Payload, metadata: str) -> None:
    channel, _, ts = metadata.partition(" ")
    if not ts:
        raise Garbled
    await _report(api, channel, ts, "form", _form_differences(body["view"]))


def _form_differences(view: Payload) -> list[str]:
    """List what is unexpected in the submitted form, which, left untouched, must return its original arguments."""
    values = view["state"]["values"]
    inputs = [block["block_id"] for block in rehearsal_form("")["blocks"] if block["type"] == "input"]
    differences = [f"state.values has nothing for {name}." for name in inputs if "value" not in values.get(name, {})]
    arguments, errors = read_form(SCHEMA, ARGUMENTS, values)
    written = partial(json.dumps, ensure_ascii=False)
    differences += [f"{name} could not be read: {error}" for name, error in errors.items()]
    return differences + [
        f"{name} went out as {written(sent)}, and came back as {written(arguments.get(name))}."
        for name, sent in ARGUMENTS.items()
        if arguments.get(name) != sent
    ]


async def _report(api: SlackApi, channel: str, ts: str, step: str, differences: list[str]) -> None:
    text, blocks = findings_reply(step, differences)
    await api.call("chat_postMessage", channel=channel, thread_ts=ts, text=text, blocks=blocks)

"""A small Bolt app: it echoes a DM and posts a card whose buttons use the rest of the sandbox."""

from contextlib import asynccontextmanager

from aiohttp import web
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient


def words(text):
    return {"type": "plain_text", "text": text}


def section(text, **options):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **options}}


def button(label, **options):
    return {"type": "button", "text": words(label), "action_id": label.lower(), **options}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def option(label):
    return {"text": words(label), "value": label.lower()}


def field(label, kind, optional=False, **element):
    block = {"type": "input", "block_id": label.lower(), "label": words(label), "optional": optional}
    return block | {"element": {"type": kind, "action_id": "value", **element}}


def modal(title, *blocks, **options):
    return {"type": "modal", "callback_id": "form", "title": words(title), "blocks": list(blocks), **options}


def card(user, text):
    confirm = {
        "title": words("Reject it?"),
        "text": words("This is final."),
        "confirm": words("Yes"),
        "deny": words("No"),
    }
    return [
        {"type": "header", "text": words("Issue refund")},
        section(f"<@{user}> asks:\n>{text}", verbatim=True),
        {"type": "context", "elements": [{"type": "mrkdwn", "text": "For <@U0MINA> by <!date^1800000000^{time}|8>"}]},
        actions(button("Approve", style="primary"), button("Edit"), button("Reject", style="danger", confirm=confirm)),
    ]


FORM = modal(
    "Edit the refund",
    field("Amount", "number_input", is_decimal_allowed=False, initial_value="100", min_value="1"),
    field("Reason", "plain_text_input", multiline=True, initial_value="Broken"),
    field("Currency", "static_select", options=[option("KRW"), option("USD")], initial_option=option("KRW")),
    field("Tags", "multi_static_select", True, options=[option("Late"), option("Damaged")]),
    field("Speed", "radio_buttons", True, options=[option("Slow"), option("Fast")]),
    field("Notify", "checkboxes", True, options=[option("Email"), option("SMS")], initial_options=[option("SMS")]),
    field("Day", "datepicker", True),
    submit=words("Save"),
)
ANSWERS = {
    "too much": {"response_action": "errors", "errors": {"amount": "That is more than was paid."}},
    "stray error": {"response_action": "errors", "errors": {"nowhere": "Lost."}},
    "update": {"response_action": "update", "view": modal("Updated", section("Thanks"))},
    "push": {"response_action": "push", "view": FORM},
    "clear": {"response_action": "clear"},
}


def build(slack, received):
    client = AsyncWebClient(slack.bot_token, base_url=slack.api_url)
    app = AsyncApp(client=client, signing_secret=slack.signing_secret)

    @app.middleware
    async def record(body, next):
        received.append(body)
        await next()

    @app.event("message")
    async def echo(event):
        if event.get("subtype"):
            return
        text, thread = event["text"], event.get("thread_ts", event["ts"])
        await client.chat_postMessage(channel=event["channel"], thread_ts=thread, text=f"Heard: {text}")
        await client.chat_postMessage(channel="#approvals", text="A request", blocks=card(event["user"], text))

    @app.action("approve")
    async def approve(ack, body):
        await ack()
        text = f"*Approved* by <@{body['user']['id']}>"
        await client.chat_update(channel=body["channel"]["id"], ts=body["message"]["ts"], text=text)

    @app.action("reject")
    async def reject(ack, respond):
        await ack()
        await respond("You may not decide this.", replace_original=False)

    @app.action("edit")
    async def edit(ack, body):
        await ack()
        await client.views_open(trigger_id=body["trigger_id"], view=FORM)

    @app.action("nothing")
    async def nothing(ack):
        await ack()

    @app.view("form")
    async def save(ack, view):
        await ack(**ANSWERS.get(view["state"]["values"]["reason"]["value"]["value"], {}))

    return app


@asynccontextmanager
async def over_socket(slack):
    received, before = [], len(slack.delivery.sockets)
    handler = AsyncSocketModeHandler(build(slack, received), slack.app_token, ping_interval=0.5)
    await handler.connect_async()
    await slack.connected(before + 1)
    try:
        yield received
    finally:
        await handler.close_async()


@asynccontextmanager
async def over_http(slack):
    received = []
    runner = web.AppRunner(build(slack, received).web_app())
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    slack.request_url = f"http://127.0.0.1:{runner.addresses[0][1]}/slack/events"
    try:
        yield received
    finally:
        await runner.cleanup()

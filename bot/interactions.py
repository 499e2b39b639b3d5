"""Listeners for buttons and forms: find out who it is, hand their decision to the ledger, and explain a refusal."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg
from slack_bolt.async_app import AsyncAck, AsyncApp

from approvals import decisions
from approvals.action import Action
from approvals.change import Refused
from approvals.database import storable
from approvals.decisions import Click
from approvals.intake import Intake
from approvals.jobs import TryLater
from approvals.ledger import Ledger
from approvals.standings import Standings
from bot import modals
from bot.api import SlackApi, SlackRefused
from bot.blocks import Block
from bot.cards import Schema, shown_arguments
from bot.forms import first_input, read_form
from bot.text import inert
from config.words import say

Payload = dict[str, Any]
Answer = dict[str, Any] | None  # what the ack of a form carries

SECONDS_TO_ANSWER = 2.6  # Slack allows 3
OUTAGES = (TryLater, SlackRefused, TimeoutError, psycopg.OperationalError)


@dataclass(frozen=True)
class Press:
    """A click on a card, or the submission of a form that a card opened."""

    action: Action
    click: Click
    value: str  # "<id>:<revision>:<stage>", and for a long read ":<page>"
    body: Payload

    @property
    def typed(self) -> Payload:
        values: Payload = self.body["view"]["state"]["values"]
        return values


class Interactions:
    def __init__(self, api: SlackApi, ledger: Ledger, intake: Intake, standings: Standings) -> None:
        self._standings = standings
        self._api = api
        self._ledger = ledger
        self._intake = intake

    def register(self, app: AsyncApp) -> None:
        buttons: dict[str, Callable[[Press], Awaitable[None]]] = {
            "approve": self._approve,
            "read_first": self._open_reading,
            "edit": self._open_edit,
            "reject": self._open_reject,
            "respond": self._open_respond,
            "withdraw": self._withdraw,
            "it_ran": partial(self._say_what_happened, it_ran=True),
            "it_did_not_run": partial(self._say_what_happened, it_ran=False),
            "looks_right": partial(self._grade, was_right=True),
            "was_wrong": partial(self._grade, was_right=False),
        }
        forms: dict[str, Callable[[Press], Awaitable[Answer]]] = {
            "read_first": self._read_on,
            "edit": self._edit,
            "reject": partial(self._end_with_words, decide=decisions.reject),
            "respond": partial(self._end_with_words, decide=decisions.respond),
        }
        for name, on_click in buttons.items():
            app.action(name)(self._button_listener(partial(self._on_card, on_click)))
        for name in ("promote", "decline"):
            app.action(name)(self._button_listener(partial(self._decide_proposal, grant=name == "promote")))
        for name, on_submit in forms.items():
            app.view(name)(self._form_listener(on_submit))

    def _button_listener(self, handle: Callable[[Payload, str], Awaitable[None]]) -> Callable[..., Awaitable[None]]:
        async def listener(ack: AsyncAck, body: Payload) -> None:
            try:
                await handle(body, body["actions"][0]["value"])
            except Refused as refusal:
                await self._explain(body, str(refusal))
            except OUTAGES:
                await self._explain(body, _try_again())
                raise
            await ack()

        return listener

    def _form_listener(self, handle: Callable[[Press], Awaitable[Answer]]) -> Callable[..., Awaitable[None]]:
        async def listener(ack: AsyncAck, body: Payload) -> None:
            try:
                async with asyncio.timeout(SECONDS_TO_ANSWER):
                    answer = await handle(await self._press(body, body["view"]["private_metadata"]))
            except Refused as refusal:
                answer = _form_error(body["view"], str(refusal))
            except OUTAGES:
                answer = _form_error(body["view"], _try_again())
            await ack(**answer or {})

        return listener

    async def _press(self, body: Payload, value: str) -> Press:
        action_id, revision, stage = map(int, value.split(":")[:3])
        actor = await self._ledger.identify(body["user"]["id"])
        return Press(await self._ledger.get(action_id), Click(actor, revision, stage), value, body)

    async def _on_card(self, handle: Callable[[Press], Awaitable[None]], body: Payload, value: str) -> None:
        await handle(await self._press(body, value))

    async def _decide_proposal(self, body: Payload, value: str, grant: bool) -> None:
        await self._standings.decide(int(value), await self._ledger.identify(body["user"]["id"]), grant)

    async def _grade(self, press: Press, was_right: bool) -> None:
        await self._ledger.change(press.action, partial(decisions.grade, actor=press.click.actor, was_right=was_right))

    async def _approve(self, press: Press) -> None:
        await self._ledger.change(press.action, partial(decisions.approve, click=press.click))

    async def _withdraw(self, press: Press) -> None:
        await self._ledger.change(press.action, partial(decisions.withdraw, user=press.click.actor.id))

    async def _say_what_happened(self, press: Press, it_ran: bool) -> None:
        step = partial(decisions.say_what_happened, actor=press.click.actor, it_ran=it_ran)
        await self._ledger.change(press.action, step)

    async def _open_reading(self, press: Press) -> None:
        decisions.seats(press.action, press.click, "approve")
        await self._open(press.body, modals.reading_modal(press.action, self._schema(press.action), press.value, 0))

    async def _open_edit(self, press: Press) -> None:
        decisions.seats(press.action, press.click, "edit")
        if press.action.tool not in self._intake.tools.specs:
            raise Refused(say("The tool's server is down, so I cannot make the form. Try again later."))
        await self._open(press.body, modals.edit_modal(press.action, self._schema(press.action), press.value))

    async def _open_reject(self, press: Press) -> None:
        decisions.seats(press.action, press.click, "reject")
        await self._open(press.body, modals.reject_modal(press.action, press.value))

    async def _open_respond(self, press: Press) -> None:
        decisions.seats(press.action, press.click, "respond")
        await self._open(press.body, modals.respond_modal(press.action, press.value))

    async def _read_on(self, press: Press) -> Answer:
        decisions.seats(press.action, press.click, "approve")
        value, _, page = press.value.rpartition(":")
        if following := modals.reading_modal(press.action, self._schema(press.action), value, int(page) + 1):
            return {"response_action": "update", "view": following}
        await self._approve(press)
        return None

    async def _edit(self, press: Press) -> Answer:
        action, schema = press.action, self._schema(press.action)
        decisions.seats(action, press.click, "edit")
        shown = action.shown
        arguments, errors = read_form(schema, action.arguments, press.typed, locked=shown.locked, secret=shown.secret)
        if errors:
            inputs = {block.get("block_id") for block in press.body["view"]["blocks"]}
            if not inputs.issuperset(errors):
                raise Refused(" ".join(errors.values()))
            return {"response_action": "errors", "errors": errors}
        await self._intake.edit(action, press.click, arguments, saw_all=not shown_arguments(action, schema)[1])
        return None

    async def _end_with_words(self, press: Press, decide: Callable[..., None]) -> Answer:
        words = storable(press.typed[modals.WORDS][modals.WORDS]["value"] or "").strip()
        if not words:
            raise Refused(say("Write a few words."))
        await self._ledger.change(press.action, lambda change: decide(change, press.click, words))
        return None

    def _schema(self, action: Action) -> Schema:
        spec = self._intake.tools.specs.get(action.tool)
        return spec.schema if spec else {}

    async def _open(self, body: Payload, view: Block | None) -> None:
        await self._api.call("views_open", trigger_id=body["trigger_id"], view=view)

    async def _explain(self, body: Payload, text: str) -> None:
        """For the clicker's eyes alone."""
        with suppress(*OUTAGES):
            async with asyncio.timeout(SECONDS_TO_ANSWER):
                if channel := body["container"].get("channel_id"):
                    thread_ts = body["container"].get("thread_ts")
                    await self._api.call(
                        "chat_postEphemeral",
                        channel=channel,
                        user=body["user"]["id"],
                        thread_ts=thread_ts,
                        text=inert(text),
                    )
                else:
                    await self._open(body, modals.message_modal(inert(text)))


def _form_error(view: Payload, text: str) -> Answer:
    """The form stays open, so that nothing typed is lost."""
    if block_id := first_input(view["blocks"]):
        return {"response_action": "errors", "errors": {block_id: text}}
    return {"response_action": "update", "view": modals.message_modal(inert(text))}


def _try_again() -> str:
    return say("I couldn't confirm that just now. Unless the card shows it, please try again in a moment.")

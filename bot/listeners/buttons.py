"""The buttons of a card, and the forms that they open: find out who it is, and hand their word to the ledger."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from slack_bolt.async_app import AsyncApp

from bot.listeners.acknowledge import Answer, Payload, button_listener, form_listener
from bot.slack.api import SlackApi
from bot.views import modals
from bot.views.blocks import Block
from bot.views.button_value import Ticket
from bot.views.card import shown_arguments
from bot.views.edit_form import read_form
from bot.views.mrkdwn import inert
from countersign.calls.autonomy import Standings
from countersign.calls.intake import Intake
from countersign.db.database import storable
from countersign.db.job import job
from countersign.ledger import store
from countersign.ledger.action import Action
from countersign.ledger.change import Refused
from countersign.ledger.delegation import with_mandates
from countersign.ledger.ledger import Ledger, Step
from countersign.ledger.people import Actor
from countersign.ledger.rules import decide
from countersign.ledger.rules.decide import Click
from countersign.text.i18n import say
from countersign.tools.protocol import schema_of


@dataclass(frozen=True)
class Press:
    action: Action
    actor: Actor
    ticket: Ticket
    body: Payload

    @property
    def click(self) -> Click:
        return _click(self.actor, self.ticket)


class Interactions:
    def __init__(self, api: SlackApi, ledger: Ledger, intake: Intake, standings: Standings) -> None:
        self._api = api
        self._ledger = ledger
        self._intake = intake
        self._schema = partial(schema_of, intake.tools)
        self._standings = standings

    def register(self, app: AsyncApp) -> None:
        at_once: dict[str, Callable[[Press], Step]] = {
            "approve": lambda press: partial(decide.approve, click=press.click),
            "escalate": lambda press: partial(decide.escalate_now, click=press.click),
            "withdraw": lambda press: partial(decide.withdraw, user=press.actor.id),
            "it_ran": lambda press: partial(decide.say_what_happened, actor=press.actor, it_ran=True),
            "it_did_not_run": lambda press: partial(decide.say_what_happened, actor=press.actor, it_ran=False),
            "looks_right": lambda press: partial(decide.grade, actor=press.actor, was_right=True),
            "was_wrong": lambda press: partial(decide.grade, actor=press.actor, was_right=False),
        }
        for name, step in at_once.items():
            app.action(name)(button_listener(self._api, partial(self._decide, step)))
        forms: dict[str, Callable[[Press], Awaitable[Answer]]] = {
            "read_first": self._read_on,
            "edit": self._edit,
            "reject": partial(self._end_with_words, decide=decide.reject),
            "respond": partial(self._end_with_words, decide=decide.respond),
        }
        for name, on_submit in forms.items():
            app.action(name)(button_listener(self._api, partial(self._open_form, name)))
            app.view(name)(form_listener(partial(self._submit, on_submit)))
        app.action("approve_all")(button_listener(self._api, self._show_all))
        app.view("approve_all")(form_listener(self._approve_all))
        for name in ("promote", "decline"):
            app.action(name)(button_listener(self._api, partial(self._decide_proposal, grant=name == "promote")))

    async def _press(self, body: Payload, value: str) -> Press:
        ticket = Ticket.read(value)
        actor = await with_mandates(self._ledger, body["user"]["id"])
        return Press(await self._ledger.get(ticket.action_id), actor, ticket, body)

    async def _decide(self, step_for: Callable[[Press], Step], body: Payload, value: str) -> None:
        press = await self._press(body, value)
        try:
            await self._ledger.change(press.action, step_for(press))
        finally:
            await self._redraw_home(press)

    async def _submit(self, handle: Callable[[Press], Awaitable[Answer]], body: Payload, value: str) -> Answer:
        press = await self._press(body, value)
        answer = await handle(press)
        await self._redraw_home(press)
        return answer

    async def _redraw_home(self, press: Press) -> None:
        if press.ticket.is_brief:
            await self._ledger.database.enqueue(job("home", press.actor.id, 0))

    async def _open_form(self, name: str, body: Payload, value: str) -> None:
        press = await self._press(body, value)
        action, ticket = press.action, press.ticket
        decide.seats(action, press.click, "approve" if name == "read_first" else name)
        view: Block | None
        if name == "read_first":
            view = modals.reading_modal(action, self._schema(action), ticket)
        elif name != "edit":
            view = modals.reject_modal(action, ticket) if name == "reject" else modals.respond_modal(action, ticket)
        elif action.tool in self._intake.tools.specs:
            view = modals.edit_modal(action, self._schema(action), ticket, self._saw_all(press))
        else:
            raise Refused(say("The tool's server is down, so I cannot make the form. Try again later."))
        await self._api.call("views_open", trigger_id=body["trigger_id"], view=view)

    async def _read_on(self, press: Press) -> Answer:
        decide.seats(press.action, press.click, "approve")
        onward = replace(press.ticket, page=press.ticket.page + 1)
        if following := modals.reading_modal(press.action, self._schema(press.action), onward):
            return {"response_action": "update", "view": following}
        await self._ledger.change(press.action, partial(decide.approve, click=press.click))
        return None

    async def _edit(self, press: Press) -> Answer:
        action, view, shown = press.action, press.body["view"], press.action.shown
        decide.seats(action, press.click, "edit")
        arguments, errors = read_form(
            self._schema(action), action.arguments, view["state"]["values"], locked=shown.locked, secret=shown.secret
        )
        if not {block.get("block_id") for block in view["blocks"]}.issuperset(errors):
            raise Refused(" ".join(errors.values()))
        if errors:
            return {"response_action": "errors", "errors": errors}
        await self._intake.edit(action, press.click, arguments, self._saw_all(press))
        return None

    async def _end_with_words(self, press: Press, decide: Callable[..., None]) -> Answer:
        words = storable(press.body["view"]["state"]["values"][modals.WORDS][modals.WORDS]["value"] or "").strip()
        if not words:
            raise Refused(say("Write a few words."))
        await self._ledger.change(press.action, lambda change: decide(change, press.click, words))
        return None

    async def _show_all(self, body: Payload, value: str) -> None:
        press = await self._press(body, value)
        theirs = []
        for action in await store.of_turn(self._ledger.database, press.action.turn):
            with suppress(Refused):
                decide.seats(action, _click(press.actor, Ticket.of(action)), "approve")
                theirs.append((action, self._schema(action)))
        if not theirs:
            raise Refused(say("None of these requests is waiting for your approval."))
        await self._api.call("views_open", trigger_id=body["trigger_id"], view=modals.approve_all_modal(theirs))

    async def _approve_all(self, body: Payload, tickets: str) -> Answer:
        """Just those that the form showed, as they were then."""
        actor, refusals = await with_mandates(self._ledger, body["user"]["id"]), []
        for ticket in map(Ticket.read, tickets.split()):
            try:
                await self._ledger.change(ticket.action_id, partial(decide.approve, click=_click(actor, ticket)))
            except Refused as refusal:
                refusals.append(str(refusal))
        if not refusals:
            return None
        text = "\n".join([say("Your approval is recorded, except for these:"), *refusals])
        return {"response_action": "update", "view": modals.message_modal(inert(text))}

    async def _decide_proposal(self, body: Payload, value: str, grant: bool) -> None:
        await self._standings.decide(int(value), await self._ledger.identify(body["user"]["id"]), grant)

    def _saw_all(self, press: Press) -> bool:
        return not shown_arguments(press.action, self._schema(press.action), bool(press.ticket.is_brief))[1]


def _click(actor: Actor, ticket: Ticket) -> Click:
    return Click(actor, ticket.revision, ticket.stage, ticket.height)

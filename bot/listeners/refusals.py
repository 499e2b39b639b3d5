"""Puts a refused click on a request's button, or a refused form, on the record."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot.listeners.acknowledge import Payload
from bot.views.button_value import ButtonValue
from countersign.ledger.ledger import Ledger
from countersign.ledger.refusals import recording_refusal

T = TypeVar("T")
Handler = Callable[[Payload, str], Awaitable[T]]

_OTHER_WAYS_TO = dict.fromkeys(("read_first", "read_next", "read_back", "approve_all"), "approve")


def on_record(ledger: Ledger, handle: Handler[T]) -> Handler[T]:
    async def recorded(body: Payload, value: str) -> T:
        name = body["actions"][0]["action_id"] if body.get("actions") else body["view"]["callback_id"]
        action_id = ButtonValue.read(value.partition("#")[0]).action_id
        async with recording_refusal(ledger, body["user"]["id"], action_id, _OTHER_WAYS_TO.get(name, name)):
            return await handle(body, value)

    return recorded

"""What happens when the model fails, or answers with something that cannot be stored."""

import asyncio
import time
from typing import Any
from uuid import uuid4

import structlog
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage

from agent.context import CallModel, Middleware, TurnContext
from agent.messages import fixed_reply, reply_in, tokens_of
from agent.middleware.limits import what_ran
from countersign.db.database import storable
from countersign.text.i18n import say
from countersign.tools.protocol import Tools

log = structlog.get_logger()
TIMEOUT_SECONDS = 300  # for providers that have no timeout of their own


class ModelErrors(Middleware):
    """Whatever the model does, the thread gets a message that the next turn can build on."""

    def __init__(self, servers: Tools) -> None:
        self._servers = servers

    async def awrap_model_call(self, request: ModelRequest[TurnContext], handler: CallModel) -> ModelResponse[Any]:
        context, started = request.runtime.context, time.monotonic()
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                message = _storable(reply_in(await handler(request)))
        except Exception as error:
            context.note("model_failed", started, error=type(error).__name__)
            log.warning("model_error", detail=str(error)[:500])
        else:
            context.note("model_call", started, model="main", calls=len(message.tool_calls), **tokens_of(message))
            if message.tool_calls or message.text.strip():
                return ModelResponse([_with_own_ids(message)])
        apology = say("Sorry, I couldn't get an answer from the model. Please try again.")
        return fixed_reply(apology + what_ran(context, self._servers))


def _storable(message: AIMessage) -> AIMessage:
    """Bedrock refuses blank text beside a call, and Postgres a NUL. Other blocks may be signed, so they stay."""
    if message.text == storable(message.text) and (message.text.strip() or not message.text):
        return message
    others = [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
    text = storable(message.text).strip()
    content = [*others, *([{"type": "text", "text": text}] if text else [])] if others else text
    return message.model_copy(update={"content": content})


def _with_own_ids(message: AIMessage) -> AIMessage:
    """An action is keyed by its message and its call, and some models reuse ids or give none."""
    update: dict[str, Any] = {"id": uuid4().hex}
    ids = {call["id"] for call in message.tool_calls if call["id"]}
    if len(ids) < len(message.tool_calls):
        update["tool_calls"] = [call | {"id": f"call_{uuid4().hex}"} for call in message.tool_calls]
        update["content"] = message.text  # its blocks hold the old ids
    return message.model_copy(update=update)

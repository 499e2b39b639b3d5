"""What happens when the model fails, stops short, or answers with something that cannot be stored."""

import asyncio
import time
from typing import Any
from uuid import uuid4

import structlog
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage

from agent.context import CallModel, Middleware, TurnContext
from agent.failures import Ending, ending_of, is_overflow, is_timeout
from agent.messages import fixed_reply, reply_in, tokens_of
from agent.middleware.limits import what_ran
from agent.slow_calls import waiting_for_the_model
from countersign.db.database import storable
from countersign.text.i18n import say
from countersign.tools.protocol import Tools

log = structlog.get_logger()


class ModelErrors(Middleware):
    """Turns a failed or incomplete model call into a valid message, so that the conversation can continue.

    Only a context overflow is raised, as `ContextOverflowError`, so that `Summaries` can shorten the history.
    """

    def __init__(self, servers: Tools, patience: float) -> None:
        self._servers = servers
        self._patience = patience

    async def awrap_model_call(self, request: ModelRequest[TurnContext], handler: CallModel) -> ModelResponse[Any]:
        context, started = request.runtime.context, time.monotonic()
        apology = say("Sorry, I couldn't get an answer from the model. Please try again.")
        try:
            message = await self._ask(request, handler)
            if ending_of(message) == "malformed":  # usually a one-off, so try once more
                message = await self._ask(request, handler)
        except Exception as error:
            context.note("model_failed", started, error=type(error).__name__)
            if is_overflow(error):
                raise ContextOverflowError from error
            log.warning("model_error", detail=str(error)[:500])
            if is_timeout(error):
                apology = say("Sorry, I couldn't get an answer from the model in time. Try again, or ask for less.")
        else:
            if (ending := ending_of(message)) == "overflow":
                raise ContextOverflowError
            if ending != "whole":
                return await self._without_calls(message, ending, context)
            if message.tool_calls or message.text.strip():
                return ModelResponse([_with_own_ids(message)])
        return fixed_reply(apology + await what_ran(context, self._servers))

    async def _ask(self, request: ModelRequest[TurnContext], handler: CallModel) -> AIMessage:
        started = time.monotonic()
        async with asyncio.timeout(self._patience):
            with waiting_for_the_model():
                message = _storable(reply_in(await handler(request)))
        detail = {"calls": len(message.tool_calls), "ending": ending_of(message), **tokens_of(message)}
        request.runtime.context.note("model_call", started, model="main", **detail)
        return message

    async def _without_calls(self, message: AIMessage, ending: Ending, context: TurnContext) -> ModelResponse[Any]:
        """Replace an incomplete reply with one that explains what happened and has no tool calls.

        The calls are never stored, so no replay or resume can run them.
        """
        notice, ran = _why_it_ended(ending), await what_ran(context, self._servers)
        if message.tool_calls or message.invalid_tool_calls:  # its text would announce what is not going to happen
            return fixed_reply(f"{notice} {say('No tool call in that reply was run.')}{ran}")
        # A Bedrock guardrail's text is a message that its owner set, so it is shown. Other filtered text is not.
        is_withheld = ending == "filtered" and message.response_metadata.get("stopReason") != "guardrail_intervened"
        if is_withheld or ending == "malformed" or not message.text.strip():
            return fixed_reply(notice + ran)
        text = message.text.rstrip()
        fence = "\n```" * (text.count("```") % 2)
        return ModelResponse([AIMessage(f"{text}{fence}\n\n⚠️ {notice}{ran}", id=uuid4().hex)])


def _why_it_ended(ending: Ending) -> str:
    match ending:
        case "too_long":
            return say("The model's reply was cut off at its length limit. Ask for less at a time.")
        case "filtered":
            return say("The model's safety filter stepped in. If that keeps happening, start a new thread.")
        case "malformed":
            return say("The model's reply could not be read, twice in a row. Try putting it another way.")
    return say("The model stopped before it had finished. Please try again.")


def _storable(message: AIMessage) -> AIMessage:
    """Return the message without blank text, which Bedrock refuses beside a call, or NULs, which Postgres refuses.

    Blocks other than text are kept unchanged, because they may be signed.
    """
    if message.text == storable(message.text) and (message.text.strip() or not message.text):
        return message
    others = [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
    text = storable(message.text).strip()
    content = [*others, *([{"type": "text", "text": text}] if text else [])] if others else text
    return message.model_copy(update={"content": content})


def _with_own_ids(message: AIMessage) -> AIMessage:
    """Give the message a new id, and give its calls new ids if any is missing or repeated.

    An action's key is made from these ids, and some models reuse ids or give none.
    """
    update: dict[str, Any] = {"id": uuid4().hex}
    ids = {call["id"] for call in message.tool_calls if call["id"]}
    if len(ids) < len(message.tool_calls):
        update["tool_calls"] = [call | {"id": f"call_{uuid4().hex}"} for call in message.tool_calls]
        update["content"] = message.text  # its blocks hold the old ids
    return message.model_copy(update=update)

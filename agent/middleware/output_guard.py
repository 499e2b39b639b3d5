"""The output guard: what may reach the requester."""

import time
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from pydantic import BaseModel, Field

from agent.context import CallModel, Middleware, TurnContext
from agent.judge import Judge, as_script, secret_arguments
from agent.messages import fixed_reply, is_fixed, reply_in
from agent.middleware.limits import what_ran
from countersign.ledger.action import conceal
from countersign.masking.redaction import map_texts
from countersign.text.i18n import say
from countersign.tools.protocol import Tools

CHECKING = """\
You check a workplace assistant's answer before it is sent. Say whether it discloses anything on one of the banned \
topics (declining to is fine), and whether it states facts about records, amounts or completed actions that the \
conversation and its tool results do not support. Greetings, questions and general knowledge need no support."""


class Check(BaseModel):
    banned: bool = Field(description="true or false")
    unsupported: bool = Field(description="true or false")


class OutputGuard(Middleware):
    """Checks the model's final answers before the requester gets them. Other messages are not checked."""

    def __init__(self, judge: Judge | None, banned_topics: list[str], servers: Tools) -> None:
        self._judge = judge
        self._banned_topics = banned_topics
        self._servers = servers

    async def awrap_model_call(self, request: ModelRequest[TurnContext], handler: CallModel) -> ModelResponse[Any]:
        context, response = request.runtime.context, await handler(request)
        reply = reply_in(response)
        if reply.tool_calls or is_fixed(reply):
            return response
        started, text = time.monotonic(), await context.mask(reply.text, "answer")
        check = None
        if self._judge:
            conversation = [{"instructions": request.system_prompt}, *as_script(request.messages)]
            material = {"banned_topics": self._banned_topics, "conversation": conversation, "answer": text}
            material = map_texts(material, partial(conceal, secret=secret_arguments(context, request.messages)))
            check = await self._judge.ask(context, "output_guard", CHECKING, material, Check)
        is_named = any(topic.casefold() in text.casefold() for topic in self._banned_topics)
        is_banned = bool(self._banned_topics) and (check.banned if check else is_named)
        verdict = "banned_topic" if is_banned else "unsupported" if check and check.unsupported else "passed"
        context.note("output_guard", started, verdict=verdict, by="judge" if check else "rules")

        if is_banned:
            return fixed_reply(
                say("Sorry, that is a topic I can't help with.") + await what_ran(context, self._servers)
            )
        if verdict == "unsupported":
            text += "\n\n⚠️ " + say("I couldn't confirm all of this from my tools. Please check before you rely on it.")
        return response if text == reply.text else ModelResponse([reply.model_copy(update={"content": text})])

"""The built-in tool that answers "where is my request?"."""

import json
import time
from typing import Any
from zoneinfo import ZoneInfo

from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agent.context import CallModel, CallTool, Middleware, TurnContext, context_of
from agent.messages import tool_answer
from agent.offer.names import MY_REQUESTS
from countersign.ledger import inbox
from countersign.ledger.action import Action
from countersign.ledger.conversation_ids import is_public
from countersign.text.titles import title_of

DEFINITION = {
    "name": MY_REQUESTS,
    "description": "The user's own approval requests, from all their conversations: open ones, and the latest closed.",
    "parameters": {"type": "object", "properties": {}},
}
NOT_IN_A_CHANNEL = (
    "Not shown in a channel, where others read along. The user can ask by DM, or open the bot's Home tab."
)


class MyRequests(Middleware):
    """The tool takes no arguments: whose requests it reads comes from Slack, never from the model."""

    async def awrap_model_call(self, request: ModelRequest[TurnContext], handler: CallModel) -> ModelResponse[Any]:
        others = [tool for tool in request.tools if isinstance(tool, dict) and tool["function"]["name"] != MY_REQUESTS]
        return await handler(request.override(tools=[*others, {"type": "function", "function": DEFINITION}]))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: CallTool) -> ToolMessage | Command[Any]:
        if request.tool_call["name"] != MY_REQUESTS:
            return await handler(request)
        context, started = context_of(request), time.monotonic()
        if is_public(context.turn.conversation):
            context.note("tool_call", started, tool=MY_REQUESTS, outcome="in_a_channel")
            return tool_answer(request, NOT_IN_A_CHANNEL)
        waiting = await inbox.asked_by(context.ledger.database, [context.requester.id], take=20)
        closed = await inbox.recently_closed(context.ledger.database, context.requester.id, take=5, decided_too=False)
        requests = [await _described(context, action) for action in [*waiting.actions, *closed]]
        context.note("tool_call", started, tool=MY_REQUESTS, outcome="done")
        return tool_answer(request, json.dumps({"requests": requests, "open": waiting.count}, ensure_ascii=False), True)


async def _described(context: TurnContext, action: Action) -> dict[str, Any]:
    described: dict[str, Any] = {"id": action.ref, "what": action.title, "state": action.state}
    if action.state == "pending" and action.due_at:
        active = action.active_reviews()
        asked = list(dict.fromkeys(user for review in active for user in review.asked))[:5]
        names = [person.name for user in asked for person in await context.ledger.directory.members(user)]
        described["waiting_for"] = names or [title_of(role) for review in active for role in review.roles]
        described["due"] = action.due_at.astimezone(ZoneInfo(context.requester.person.timezone)).isoformat(
            "T", "minutes"
        )
    elif action.outcome and action.state in ("rejected", "denied", "answered"):
        described["reason"] = action.outcome.text
    return described

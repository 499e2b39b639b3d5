"""Several middleware as one, since LangChain's trace span around each costs more than most of them do."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest, ToolCallRequest

from agent.context import CallModel, CallTool, Middleware, TurnContext


class Chain(Middleware):
    def __init__(self, links: Sequence[Middleware]) -> None:
        self._links = links

    async def awrap_model_call(self, request: ModelRequest[TurnContext], handler: CallModel) -> Any:
        return await self._around("awrap_model_call", handler)(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: CallTool) -> Any:
        return await self._around("awrap_tool_call", handler)(request)

    def _around(self, hook: str, handler: Any) -> Any:
        for link in reversed(self._links):
            if hook in vars(type(link)):
                handler = partial(getattr(link, hook), handler=handler)
        return handler

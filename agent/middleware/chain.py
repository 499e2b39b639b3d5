"""Runs several middleware as one, so that LangChain opens one trace span around them instead of one for each.

It is kept because the product is over 5% slower without it: side by side on a busy machine, an approval took 1.27
times as long. Each span goes to a thread and back, even with tracing off.
"""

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

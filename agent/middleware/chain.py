"""Several middleware as one, without the wrapping that LangChain puts around each hook. It costs more than most do."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain.agents import factory
from langchain.agents.middleware import ModelRequest, ToolCallRequest

from agent.context import CallModel, CallTool, Middleware, TurnContext

# It would set up a LangSmith span for each call of a hook, even with tracing off, and has no switch for that.
factory.traceable = lambda **_: lambda hook: hook  # type: ignore[attr-defined, assignment]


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

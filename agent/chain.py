"""Several middleware as one. LangChain traces each hook that it is given, which costs more than most hooks do."""

from collections.abc import Callable, Sequence
from contextvars import Context
from functools import partial
from typing import Any

import langsmith
from langchain.agents.middleware import ModelRequest, ToolCallRequest

from agent.run import CallModel, CallTool, Middleware, Run


async def _in_this_thread(
    _default: object, context: Context, work: Callable[..., Any], /, *given: Any, **named: Any
) -> Any:
    return context.run(work, *given, **named)


# LangSmith would hop to a thread before and after each hook, even with tracing off.
langsmith.set_runtime_overrides(aio_to_thread=_in_this_thread)


class Chain(Middleware):
    def __init__(self, links: Sequence[Middleware]) -> None:
        self._links = links

    async def awrap_model_call(self, request: ModelRequest[Run], handler: CallModel) -> Any:
        return await self._around("awrap_model_call", handler)(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: CallTool) -> Any:
        return await self._around("awrap_tool_call", handler)(request)

    def _around(self, hook: str, handler: Any) -> Any:
        for link in reversed(self._links):
            if hook in vars(type(link)):
                handler = partial(getattr(link, hook), handler=handler)
        return handler

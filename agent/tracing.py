"""LangSmith's spans, which LangChain opens around each call of a model or a tool whether or not they are kept."""

from collections.abc import Callable
from contextvars import Context
from typing import Any

from langsmith import set_runtime_overrides
from langsmith.utils import tracing_is_enabled


def keep_idle_spans_on_the_loop() -> None:
    """Each goes to a thread and back twice, in case it has to be posted. With tracing off, none is."""
    if not tracing_is_enabled():
        set_runtime_overrides(aio_to_thread=_in_place)


async def _in_place(_to_thread: object, context: Context, work: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    return context.run(work, *args, **named)

"""Keeps LangSmith's trace spans on the event loop while tracing is off, through its public override.

LangChain opens a span around each call of a model or a tool. LangSmith starts and ends each in a thread, in case it has
to be posted. This is kept because the product is slower without it: in two runs side by side on a busy machine,
an approval took 3% and 10% longer.
"""

from collections.abc import Callable
from contextvars import Context
from typing import Any

from langsmith import set_runtime_overrides
from langsmith.utils import tracing_is_enabled


def keep_idle_spans_on_the_loop() -> None:
    if not tracing_is_enabled():
        set_runtime_overrides(aio_to_thread=_in_place)


async def _in_place(_to_thread: object, context: Context, work: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    return context.run(work, *args, **named)

"""Finds which tool made a provider refuse a whole request, since few providers' errors name it."""

import asyncio
from collections.abc import Mapping

from langchain_core.language_models import BaseChatModel

from agent.failures import blames_a_tool
from agent.offer.tools import Definition, definition_of
from countersign.policy.tool_spec import ToolSpec

QUESTION = "Reply with the word ready."
_PLAIN = definition_of(ToolSpec("get_time", "The time of day.", {"type": "object", "properties": {}}))


async def refused_among(model: BaseChatModel, tools: Mapping[str, Definition]) -> dict[str, Exception]:
    """The tools that are refused even alone, each with its error. Raises if the model takes no tool at all."""
    await model.bind_tools([_PLAIN]).ainvoke(QUESTION)
    return await _by_halving(model, list(tools.items()))


async def _by_halving(model: BaseChatModel, tools: list[tuple[str, Definition]]) -> dict[str, Exception]:
    try:
        await model.bind_tools([definition for _, definition in tools]).ainvoke(QUESTION)
    except Exception as error:
        if not blames_a_tool(error):
            raise
        if len(tools) == 1:
            return {tools[0][0]: error}
        middle = len(tools) // 2
        first, second = await asyncio.gather(_by_halving(model, tools[:middle]), _by_halving(model, tools[middle:]))
        return first | second
    return {}

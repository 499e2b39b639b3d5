"""Asks the provider to cache the tools, the system text and the thread so far, where it has to be asked."""

from typing import Any

import structlog
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_aws import ChatBedrock, ChatBedrockConverse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage

from agent.context import CallModel, Middleware, TurnContext
from agent.failures import blames_caching

log = structlog.get_logger()

CACHE_CONTROL = {"type": "ephemeral"}  # five minutes from the latest use


class Caching(Middleware):
    """If the provider refuses to cache after all, the model is asked without, until agent.yaml is loaded again."""

    def __init__(self) -> None:
        self._is_refused = False

    async def awrap_model_call(self, request: ModelRequest[TurnContext], handler: CallModel) -> ModelResponse[Any]:
        if self._is_refused or (cached := with_caching(request)) is request:
            return await handler(request)
        try:
            return await handler(cached)
        except Exception as error:
            if not blames_caching(error):
                raise
        response = await handler(request)
        self._is_refused = True
        log.warning("model_refuses_caching")
        return response


def with_caching(request: ModelRequest[TurnContext]) -> ModelRequest[TurnContext]:
    """The request with its provider's cache marks, or the same request if its model is not known to take any."""
    settings = request.model_settings | {"cache_control": CACHE_CONTROL}
    if _takes_cache_points(request.model):
        return request.override(model_settings=settings)
    if _is_anthropic(request.model):
        # The setting marks only the end of the thread. A mark on the system text lets other threads share the prefix.
        system = SystemMessage([{"type": "text", "text": request.system_prompt, "cache_control": CACHE_CONTROL}])
        return request.override(model_settings=settings, system_message=system)
    return request


def _takes_cache_points(model: BaseChatModel) -> bool:
    """By langchain-aws's table of models, since its own middleware also marks the old Claudes, which refuse."""
    profile: dict[str, Any] = dict(model.profile or {})
    targets = profile.get("cache", {}).get("explicit", {}).get("targets", [])
    return isinstance(model, ChatBedrockConverse | ChatBedrock) and "messages" in targets


def _is_anthropic(model: BaseChatModel) -> bool:
    """By name, since langchain-anthropic is installed only where it is used."""
    return any(each.__name__ == "ChatAnthropic" for each in type(model).__mro__)

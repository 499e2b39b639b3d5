"""Chat models from their names in agent.yaml."""

from typing import Any

from botocore.config import Config
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from config.agent import ModelSpec
from config.problems import ConfigError, Problem

CALLS_AT_ONCE = 128  # Bedrock's client blocks, so each call in flight takes a thread and a connection


def load_model(spec: ModelSpec, key: str = "model") -> BaseChatModel:
    options: dict[str, Any] = dict(spec.options)
    if spec.name.startswith("bedrock_converse:"):
        # All in one Config: given apart, `max_retries` would switch the read timeout off.
        config = Config(
            connect_timeout=5,
            read_timeout=options.pop("timeout", 60),
            retries={"mode": "standard", "max_attempts": options.pop("max_retries", 2)},
            max_pool_connections=CALLS_AT_ONCE,
        )
        options = {"disable_streaming": True, "config": config} | options
    try:
        model: BaseChatModel = init_chat_model(spec.name, **options)
    except Exception as error:
        # Pydantic's own text would quote the options, and with them any key.
        reason = "; ".join(each["msg"] for each in error.errors()) if hasattr(error, "errors") else str(error)
        hint = " For Bedrock, set AWS_REGION and credentials." if spec.name.startswith("bedrock") else ""
        raise ConfigError([Problem("agent.yaml", None, f"`{key}` cannot be set up: {reason.strip()}{hint}")]) from None
    return model

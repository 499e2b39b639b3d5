"""Chat models from their names in agent.yaml."""

from typing import Any

from botocore.config import Config
from botocore.exceptions import NoRegionError
from botocore.session import Session
from langchain.chat_models import init_chat_model
from langchain_aws import ChatBedrockConverse
from langchain_core.language_models import BaseChatModel

from countersign.settings.agent_file import ModelSpec
from countersign.settings.errors import ConfigError, Problem

CALLS_AT_ONCE = 128  # Bedrock's client blocks, so each call in flight takes a thread and a connection
NO_REGION = "Bedrock needs a region. Set AWS_REGION, such as us-east-1, in the environment or in .env."
NO_CREDENTIALS = (
    "No AWS credentials were found. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
    "or AWS_BEARER_TOKEN_BEDROCK, in the environment or in .env."
)


def load_model(spec: ModelSpec, key: str = "model") -> BaseChatModel:
    options: dict[str, Any] = dict(spec.options)
    if spec.name.startswith("bedrock_converse:"):
        # All in one Config: given apart, `max_retries` would switch the read timeout off.
        config = Config(
            connect_timeout=5,
            read_timeout=options.pop("timeout", 60),
            retries={"mode": "standard", "max_attempts": options.pop("max_retries", 2)},
            max_pool_connections=CALLS_AT_ONCE,
            parameter_validation=False,  # Bedrock checks the same, at no cost to us
        )
        options = {"disable_streaming": True, "config": config} | options
    try:
        model: BaseChatModel = init_chat_model(spec.name, **options)
    except Exception as error:
        # Pydantic's own text would quote the options, and with them any key.
        reason = "; ".join(each["msg"] for each in error.errors()) if hasattr(error, "errors") else str(error)
        if spec.name.startswith("bedrock") and NoRegionError.fmt in reason:
            reason = NO_REGION  # langchain-aws blames the credentials
        raise _unusable(key, reason.strip()) from None
    if isinstance(model, ChatBedrockConverse) and not _has_credentials(model):
        raise _unusable(key, NO_CREDENTIALS)
    return model


def _has_credentials(model: ChatBedrockConverse) -> bool:
    """Left to boto3, their absence would show only when the first person writes."""
    given = model.aws_access_key_id or model.bedrock_api_key
    return bool(given or Session(profile=model.credentials_profile_name).get_credentials())


def _unusable(key: str, reason: str) -> ConfigError:
    return ConfigError([Problem("agent.yaml", None, f"`{key}` cannot be set up: {reason}")])

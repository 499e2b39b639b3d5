"""Reading and making LangChain's messages."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from countersign.db.database import storable


def asked_in(request: ToolCallRequest) -> AIMessage:
    return next(message for message in reversed(request.state["messages"]) if isinstance(message, AIMessage))


def call_key(request: ToolCallRequest) -> str:
    return key_of(asked_in(request), request.tool_call)


def key_of(message: AIMessage, call: ToolCall) -> str:
    return storable(f"{message.id}/{call['id']}")


def this_turn(messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    """The user's latest message and all that has followed it."""
    return messages[max(index for index, message in enumerate(messages) if isinstance(message, HumanMessage)) :]


def tool_answer(request: ToolCallRequest, text: str, succeeded: bool = False) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="success" if succeeded else "error")


def fixed_reply(text: str) -> ModelResponse[Any]:
    """An answer in the bot's own words, which ends the turn."""
    return ModelResponse([AIMessage(text, response_metadata={"countersign": "fixed"})])


def is_fixed(message: AIMessage) -> bool:
    return message.response_metadata.get("countersign") == "fixed"


def reply_in(response: ModelResponse[Any]) -> AIMessage:
    message = response.result[-1]
    assert isinstance(message, AIMessage)
    return message


def tokens_of(message: AIMessage) -> dict[str, int]:
    usage = message.usage_metadata
    return {
        "input_tokens": usage["input_tokens"] if usage else 0,
        "output_tokens": usage["output_tokens"] if usage else 0,
    }

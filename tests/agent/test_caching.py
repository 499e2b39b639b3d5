"""Cache marks and thinking blocks in the forms of providers other than Bedrock."""

import pytest
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.runtime import Runtime

from agent.messages import tokens_of
from agent.middleware.caching import with_caching
from agent.middleware.thinking import Thinking
from tests.harness.scripted_model import ScriptedModel

CALL = {"id": "call_1", "name": "get_order", "args": {"order_id": "C002"}}
TEXT = {"type": "text", "text": "Let me look."}


class ChatAnthropic(ScriptedModel):
    """Has the name of langchain-anthropic's class, which is not installed."""


def request(messages, system="Help.", model=None):
    return ModelRequest(
        model=model or ScriptedModel(), messages=messages, system_message=SystemMessage(system), runtime=Runtime()
    )


def test_anthropic_is_asked_to_cache_the_system_text_and_the_thread():
    mark, plain = {"type": "ephemeral"}, request([HumanMessage("hi")])
    cached = with_caching(plain.override(model=ChatAnthropic()))
    assert cached.model_settings == {"cache_control": mark}
    assert cached.system_message.content == [{"type": "text", "text": "Help.", "cache_control": mark}]
    assert with_caching(plain) is plain


@pytest.mark.parametrize(
    "details",
    [
        {"cache_creation": 30},
        {"cache_creation": 0, "ephemeral_5m_input_tokens": 30},
        {"cache_creation": 30, "ephemeral_5m_input_tokens": 30},
    ],
)
def test_each_token_is_counted_once(details):
    usage = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    reply = AIMessage("", usage_metadata=usage | {"input_token_details": details | {"cache_read": 60}})
    assert tokens_of(reply) == {
        "input_tokens": 10,
        "output_tokens": 5,
        "cache_read_tokens": 60,
        "cache_write_tokens": 30,
    }


@pytest.mark.parametrize(
    "blocks",
    [
        [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, TEXT, {"type": "tool_use", "id": "call_1"}],
        [{"type": "redacted_thinking", "data": "d"}, TEXT],
        [{"type": "reasoning", "id": "rs_1", "summary": []}, TEXT | {"id": "msg_1"}, {"type": "function_call"}],
    ],
)
async def test_any_providers_thinking_goes_back_only_while_nothing_has_changed(blocks):
    sent = []

    async def model(request):
        sent.append(request.messages)
        return ModelResponse([AIMessage(blocks, tool_calls=[CALL])])

    async def reply_as_sent(reply, question="Where is it?", name="first", **rest):
        messages = [HumanMessage(question), reply, ToolMessage("Shipped.", tool_call_id="call_1")]
        await Thinking(name).awrap_model_call(request(messages, **rest), model)
        assert sent[-1][1].tool_calls == reply.tool_calls
        return sent[-1][1].content

    [reply] = (await Thinking("first").awrap_model_call(request([HumanMessage("Where is it?")]), model)).result
    assert await reply_as_sent(reply) == blocks
    for change in ({"question": "Where?"}, {"name": "second"}, {"system": "Help more."}):
        assert await reply_as_sent(reply, **change) == [TEXT]
    assert await reply_as_sent(reply.model_copy(update={"tool_calls": [CALL | {"args": {}}]})) == [TEXT]

from decimal import Decimal

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

from agent.serializer import SERIALIZER
from tests.harness.scripted_model import call, calling


@pytest.mark.parametrize("number", [2**64 - 1, 2**64, -(2**63), -(2**63) - 1, 20 * 10**18 + 1, 10**300 + 7])
def test_a_whole_number_comes_back_whole_wherever_it_stands(number):
    message = calling(call("send", wei=number, parts=[{"wei": -number}, str(number), 1.5, True]))
    state = [message, Send("tools", message.tool_calls), Decimal("7")]
    assert repr(SERIALIZER.loads_typed(SERIALIZER.dumps_typed(state))) == repr(state)


def test_what_langgraph_stored_still_loads():
    messages = [calling(call("send", wei=5))]
    assert SERIALIZER.loads_typed(JsonPlusSerializer().dumps_typed(messages)) == messages

"""Which requests are read as a tool call, and which are left to the SDK."""

import json

import pytest

from gateway.tool_call import ToolCall

HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json; charset=utf-8"}
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo", "arguments": {"note": None}}}


def read(body, headers=None):
    return ToolCall.read(HEADERS | (headers or {}), body if isinstance(body, bytes) else json.dumps(body).encode())


def test_a_sound_call_keeps_its_arguments():
    call = read(CALL, {"MCP-Protocol-Version": "2025-06-18"})
    assert (call.tool, call.arguments, call.wants_progress) == ("echo", {"note": None}, False)


@pytest.mark.parametrize(
    "headers", [{"Accept": "text/html"}, {"Content-Type": "text/plain"}, {"MCP-Protocol-Version": "1999-01-01"}]
)
def test_a_call_with_a_wrong_header_is_left_to_the_sdk(headers):
    assert read(CALL, headers) is None


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"\xff",
        pytest.param(b"[" * 100_000, id="too deep"),
        [CALL],
        CALL | {"method": "ping"},
        CALL | {"id": None},
        CALL | {"params": None},
        CALL | {"params": {"name": "echo", "arguments": [1]}},
    ],
)
def test_any_other_message_is_left_to_the_sdk(body):
    assert read(body) is None

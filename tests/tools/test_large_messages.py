import codecs
import json
import random

import pytest
from mcp import types

from countersign.tools.large_messages import LARGE, WHOLE_LINES


@pytest.mark.parametrize("seed", range(20))
def test_however_the_bytes_are_cut_only_whole_lines_come_out(seed):
    sent = "환불 60,000원\r\n\n{}\n".encode() + b"bad \xff\xea\n" + "끝\n".encode()
    cuts = sorted(random.Random(seed).sample(range(len(sent)), 8))
    decoder = codecs.getincrementaldecoder(WHOLE_LINES)("replace")
    parts = [decoder.decode(sent[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert "".join(parts) == sent.decode(errors="replace")
    assert all(part.endswith("\n") for part in parts if part)


@pytest.mark.parametrize(
    "message",
    [
        {"id": 1, "result": {"content": [{"type": "text", "text": "가\n"}], "structuredContent": {"n": 1.0}}},
        {"id": "1", "error": {"code": -32602, "message": "No."}},
        {"id": 1, "method": "ping"},
        {"method": "notifications/tools/list_changed"},
    ],
)
def test_a_large_message_is_read_as_a_small_one_is(message):
    line = json.dumps({"jsonrpc": "2.0"} | message)
    read = types.JSONRPCMessage.model_validate_json
    assert read(line + " " * LARGE) == read(line)
    with pytest.raises(ValueError, match="EOF"):
        read(line[:-1] + " " * LARGE)

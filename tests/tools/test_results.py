import pytest
from mcp import types

from countersign.tools.results import read_result


def text_of(blocks, data):
    content = [types.TextContent(type="text", text=block) for block in blocks]
    result = read_result(types.CallToolResult(content=content, structuredContent=data))
    assert result.data == data
    return result.text


@pytest.mark.parametrize(
    ("blocks", "data", "text"),
    [
        (["Found 1 order."], {"orders": ["주문-1"]}, 'Found 1 order.\n{"orders": ["주문-1"]}'),
        (['{"id": 1}'], {"id": 1, "total": 5}, '{"id": 1}\n{"id": 1, "total": 5}'),
        ([" "], {"id": 1}, '{"id": 1}'),
        (['{\n "b": 2, "a": 1}'], {"a": 1, "b": 2}, '{\n "b": 2, "a": 1}'),
        (["Done.", '{"a": 1}'], {"a": 1}, 'Done.\n{"a": 1}'),
        (["hello"], {"result": "hello"}, "hello"),
        (["7"], {"result": 7}, "7"),
        (['{"a": 1}', '{"a": 2}'], {"result": [{"a": 1}, {"a": 2}]}, '{"a": 1}\n{"a": 2}'),
        (["hello"], {"content": [{"type": "text", "text": "hello"}]}, "hello"),
        (["Done."], {}, "Done."),
    ],
)
def test_the_text_gains_the_structured_content_unless_it_holds_it_already(blocks, data, text):
    assert text_of(blocks, data) == text


@pytest.mark.parametrize(("words", "values"), [(300_000, 10), (10, 300_000), (300_000, 300_000)])
def test_neither_crowds_the_other_out(words, values):
    text = text_of(["w" * words], {"id": "v" * values})
    assert "w" * min(words, 49_000) in text and "v" * min(values, 49_000) in text
    assert "cut to the first" in text and 99_000 < len(text) < 100_200

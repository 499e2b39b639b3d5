"""An MCP result as text for the model and as data for facts."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mcp import types
from pydantic_core import from_json

MAX_RESULT_BYTES = 100_000


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False
    data: Any = None
    whole: types.CallToolResult | None = field(default=None, compare=False, repr=False)  # for the gateway


def read_result(result: types.CallToolResult) -> ToolResult:
    text = "\n".join(_in_words(block) for block in result.content)
    data = result.structuredContent
    if data is None:
        with suppress(ValueError):
            data = from_json(text, allow_inf_nan=False)
    elif not result.content:
        text = json.dumps(data, ensure_ascii=False)
    return ToolResult(fit(text), result.isError, _without_nul(data), result)


def _in_words(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=resource):
            return f"(a file that cannot be shown: {resource.uri})"
        case types.ResourceLink():
            return f"(a link to {block.name}: {block.uri})"
    return f"({block.type} content that cannot be shown: {block.mimeType})"


def fit(text: str) -> str:
    encoded = text.replace("\0", "").encode()
    kept = encoded[:MAX_RESULT_BYTES].decode(errors="ignore")
    if len(encoded) > MAX_RESULT_BYTES:
        return f"{kept}\n(cut to the first 100 kB of {len(encoded):,} bytes)"
    return kept if kept.strip() else "(no output)"


def _without_nul(value: Any) -> Any:
    """Postgres stores NUL neither in text nor in JSON."""
    match value:
        case str():
            return value.replace("\0", "")
        case list():
            return [_without_nul(item) for item in value]
        case dict():
            return {_without_nul(key): _without_nul(item) for key, item in value.items()}
    return value

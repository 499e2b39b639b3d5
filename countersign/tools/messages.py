"""Reads a server's JSON-RPC message, and puts an answer in the form that the MCP library takes.

The library drops a message that its models refuse, and the call then waits for an answer that has already come.
"""

import json
from typing import Any

from mcp import types
from pydantic_core import from_json

from countersign.text.exact_json import read_number

MAX_DEPTH = 100  # what is kept of a message that is too deep for pydantic, which stops at 200 levels


def read_message(sent: bytes, request_id: types.RequestId | None = None) -> dict[str, Any]:
    """Parse one message. Raises `ValueError` or `RecursionError` if it is none.

    Give `request_id` where the transport shows which request an answer belongs to.
    """
    try:
        message = from_json(sent)
    except ValueError:
        message = _mended(json.loads(sent.decode("utf-8-sig", "replace"), strict=False, parse_int=read_number))
    if isinstance(message, dict) and "method" in message and "result" not in message:
        return message
    if not isinstance(message, dict) or message.keys().isdisjoint(("result", "error")):
        raise ValueError("not_json_rpc")
    if message.keys().isdisjoint(("jsonrpc", "id")):
        raise ValueError("not_json_rpc")
    envelope = {"jsonrpc": "2.0", "id": message.get("id") if request_id is None else request_id}
    if message.get("error") or "result" not in message:
        return envelope | {"error": _error(message["error"])}
    result = message["result"]
    return envelope | {"result": result if isinstance(result, dict) else {"result": result}}


def _error(sent: Any) -> dict[str, Any]:
    """Normalize a JSON-RPC error so that it has a code and a message.

    A missing code becomes INTERNAL_ERROR, since it is then unknown whether the call ran.
    """
    fields = sent if isinstance(sent, dict) else {"message": sent}
    code, message = fields.get("code"), fields.get("message")
    return fields | {
        "code": code if type(code) is int else types.INTERNAL_ERROR,
        "message": message if isinstance(message, str) else json.dumps(sent, ensure_ascii=False),
    }


def _mended(value: Any, depth: int = 0) -> Any:
    """Truncate values nested too deeply, and replace lone surrogates (left when JavaScript cuts an emoji) with
    U+FFFD.
    """
    match value:
        case str():
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case list() | dict() if depth >= MAX_DEPTH:
            return "…"
        case list():
            return [_mended(item, depth + 1) for item in value]
        case dict():
            return {_mended(key): _mended(item, depth + 1) for key, item in value.items()}
    return value

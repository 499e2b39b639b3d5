"""The HTTP client under an MCP session. The SDK would end the session, and every call on it, over one bad status."""

import json
from typing import Any

import httpx
from mcp import types

REFUSED_AT_THE_DOOR = (401, 403, 429)


class CallByCallClient(httpx.AsyncClient):
    """Turns the bad status of a tool call into the JSON-RPC error that says as much about whether the call started."""

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        response = await super().send(request, **options)
        status = response.status_code
        if request.method != "POST" or status < 400 or status == 404:  # 404: the session is gone
            return response
        message = json.loads(request.content)
        if message.get("method") != "tools/call" and (message.get("method"), status) != ("ping", 429):
            return response
        await response.aclose()
        if status in REFUSED_AT_THE_DOOR:
            error = {"code": types.INVALID_REQUEST, "message": f"Not run. The server refused the call: HTTP {status}."}
        else:
            error = {"code": types.INTERNAL_ERROR, "message": f"HTTP {status}"}
        return httpx.Response(200, json={"jsonrpc": "2.0", "id": message["id"], "error": error}, request=request)


def http_client(
    headers: dict[str, str] | None = None, timeout: httpx.Timeout | None = None, auth: httpx.Auth | None = None
) -> httpx.AsyncClient:
    return CallByCallClient(headers=headers, timeout=timeout, auth=auth)

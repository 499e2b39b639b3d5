"""Runs an ASGI application, as the MCP SDK's server is, inside an aiohttp handler."""

import asyncio
from collections.abc import Callable
from typing import Any

from aiohttp import web
from starlette.types import ASGIApp, Message


async def serve_asgi(
    app: ASGIApp, request: web.Request, body: bytes, state: dict[str, Any], on_sent: Callable[[bytes], None]
) -> web.StreamResponse:
    response, unread = web.StreamResponse(), [body]

    async def receive() -> Message:
        if not unread:
            await asyncio.Future()  # when the client leaves, aiohttp cancels the handler
        return {"type": "http.request", "body": unread.pop()}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            response.set_status(message["status"])
            response.headers.extend((name.decode(), value.decode()) for name, value in message["headers"])
            await response.prepare(request)
        elif chunk := message.get("body"):
            await response.write(chunk)
            on_sent(chunk)

    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {"type": "http", "method": request.method, "path": request.path, "headers": headers, "state": state}
    await app(scope | {"query_string": b""}, receive, send)
    return response

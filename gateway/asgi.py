"""One HTTP request to the MCP SDK's server, which speaks ASGI, from inside an aiohttp handler."""

import asyncio
from contextlib import suppress

from aiohttp import web
from starlette.types import ASGIApp, Message


async def serve_by_asgi(app: ASGIApp, request: web.Request, body: bytes, **state: object) -> web.StreamResponse:
    unread, response = [body], web.StreamResponse()

    async def receive() -> Message:
        if not unread:
            await asyncio.Future()  # when the client leaves, aiohttp cancels the handler
        return {"type": "http.request", "body": unread.pop()}

    async def send(message: Message) -> None:
        with suppress(ConnectionError):  # the caller has left, which is no fault
            if message["type"] == "http.response.start":
                response.set_status(message["status"])
                response.headers.extend((name.decode(), value.decode()) for name, value in message["headers"])
                await response.prepare(request)
            elif part := message.get("body"):
                await response.write(part)

    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {"type": "http", "method": request.method, "path": request.path, "query_string": b""}
    await app(scope | {"headers": headers, "state": state}, receive, send)
    return response

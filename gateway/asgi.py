"""One HTTP request to the MCP SDK's server, which speaks ASGI, from inside an aiohttp handler."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from mcp import types
from starlette.types import ASGIApp, Message

_AS_A_STREAM = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache, no-transform",
    "X-Accel-Buffering": "no",
}


class Exchange:
    """The SDK answers in plain JSON. Only a call that is held turns into an event stream, which costs far more."""

    def __init__(self, request: web.Request, body: bytes) -> None:
        self.on_answered: Callable[[], None] | None = None  # called once the answer is on the wire
        self._request = request
        self._unread = [body]
        self._response = web.StreamResponse()
        self._is_stream = False

    async def run(self, app: ASGIApp, **state: object) -> web.StreamResponse:
        request = self._request
        headers = [(name.lower(), value) for name, value in request.raw_headers]
        scope = {"type": "http", "method": request.method, "path": request.path, "query_string": b""}
        await app(scope | {"headers": headers, "state": state | {"exchange": self}}, self._receive, self._send)
        return self._response

    async def keep_alive(self, notification: types.JSONRPCNotification | None) -> None:
        """Something to hear before the answer: this notification, or else a comment, so that no proxy sees silence."""
        if not self._is_stream and "text/event-stream" in self._request.headers.get("Accept", ""):
            self._is_stream = True
            self._response.headers.update(_AS_A_STREAM)
            await self._response.prepare(self._request)
        if self._is_stream:
            data = notification and notification.model_dump_json(by_alias=True, exclude_none=True).encode()
            await self._response.write(_event(data) if data else b": waiting\n\n")

    async def _receive(self) -> Message:
        if not self._unread:
            await asyncio.Future()  # when the client leaves, aiohttp cancels the handler
        return {"type": "http.request", "body": self._unread.pop()}

    async def _send(self, message: Message) -> None:
        with suppress(ConnectionError):  # the caller has left, which is no fault
            await self._write(message)

    async def _write(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            if not self._is_stream:
                self._response.set_status(message["status"])
                self._response.headers.extend((name.decode(), value.decode()) for name, value in message["headers"])
                await self._response.prepare(self._request)
        elif body := message.get("body"):
            await self._response.write(_event(body) if self._is_stream else body)
            if self.on_answered:
                self.on_answered()


def _event(data: bytes) -> bytes:
    return b"event: message\ndata: " + data + b"\n\n"

"""How events and interactions reach the app: over Socket Mode, or as signed HTTP requests."""

import asyncio
import json
import time
from contextlib import suppress
from itertools import count
from urllib.parse import urlencode
from uuid import uuid4

import aiohttp
from aiohttp import web
from slack_sdk.signature import SignatureVerifier

from sandbox.directory import APP_ID
from sandbox.mrkdwn import Json
from sandbox.workspace import Workspace

MOST_SOCKETS = 10
LARGEST_FRAME = 20_480  # bytes, from the app
NO_ANSWER = "The app did not answer. Try again."


class Delivery:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.sockets: dict[web.WebSocketResponse, web.Request] = {}
        self.handshakes_to_fail = 0
        self._tickets: set[str] = set()
        self._acks: dict[str, asyncio.Future[Json]] = {}
        self._turns = count()
        self._http: aiohttp.ClientSession | None = None

    def socket_url(self) -> str:
        self._tickets.add(ticket := uuid4().hex)
        return f"{self.workspace.url.replace('http', 'ws', 1)}/link/{ticket}"

    async def serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        if request.match_info["ticket"] not in self._tickets or len(self.sockets) >= MOST_SOCKETS:
            raise web.HTTPForbidden(text=f"A socket URL works once, and an app may hold {MOST_SOCKETS} sockets.")
        self._tickets.remove(request.match_info["ticket"])
        if self.handshakes_to_fail:
            self.handshakes_to_fail -= 1
            raise web.HTTPBadGateway
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        hello = {"type": "hello", "num_connections": len(self.sockets) + 1, "connection_info": {"app_id": APP_ID}}
        await socket.send_json(hello)
        self.sockets[socket] = request
        self.workspace.changed()
        try:
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    if (size := len(frame.data.encode())) > LARGEST_FRAME:
                        self.workspace.refusals.append(f"Socket Mode: a frame of {size} bytes, over {LARGEST_FRAME}")
                        await socket.close(code=aiohttp.WSCloseCode.MESSAGE_TOO_BIG)
                        break
                    answer = frame.json()
                    if (ack := self._acks.get(answer.get("envelope_id"))) and not ack.done():
                        ack.set_result(answer.get("payload") or {})
        finally:
            self.sockets.pop(socket, None)
            self.workspace.changed()
        return socket

    async def drop_sockets(self, silently: bool) -> None:
        dropped, self.sockets = self.sockets, {}
        for socket, request in dropped.items():
            if not silently:
                with suppress(ConnectionError):
                    await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
                    await socket.close()
            elif request.transport:
                request.transport.pause_reading()

    async def close(self) -> None:
        for request in self.sockets.values():
            if request.transport:
                request.transport.abort()
        if self._http:
            await self._http.close()
            self._http = None

    async def send(self, payload: Json, attempt: int = 0, socket: int | None = None) -> Json | None:
        """Deliver once. The answer is what came with the ack, or None if no ack came in time."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(self.workspace.ack_timeout):
                if url := self.workspace.request_url:
                    answer = await self._over_http(url, payload, attempt)
                else:
                    answer = await self._over_socket(payload, attempt, socket)
        except (TimeoutError, ConnectionError, aiohttp.ClientError):
            return None
        if answer is not None:
            self.workspace.ack_seconds.append(time.monotonic() - started)
            self.workspace.changed()
        return answer

    async def _over_socket(self, payload: Json, attempt: int, index: int | None) -> Json | None:
        sockets = list(self.sockets)
        if len(sockets) <= (index or 0):  # there is none, or the chosen one has just gone
            return None
        envelope: Json = {
            "envelope_id": str(uuid4()),
            "type": "slash_commands" if "command" in payload else "interactive",
            "payload": payload,
            "accepts_response_payload": payload.get("type") in ("view_submission", None),
        }
        if payload.get("type") == "event_callback":
            envelope |= {"type": "events_api", "retry_attempt": attempt, "retry_reason": "timeout" if attempt else ""}
        ack = self._acks[envelope["envelope_id"]] = asyncio.Future[Json]()
        try:
            await sockets[next(self._turns) % len(sockets) if index is None else index].send_json(envelope)
            return await ack
        finally:
            del self._acks[envelope["envelope_id"]]

    async def _over_http(self, url: str, payload: Json, attempt: int) -> Json | None:
        is_event = payload.get("type") == "event_callback"
        form = payload if "command" in payload else {"payload": json.dumps(payload)}
        body = json.dumps(payload) if is_event else urlencode(form)
        now = str(int(time.time()))
        signature = SignatureVerifier(self.workspace.signing_secret).generate_signature(timestamp=now, body=body)
        headers = {
            "Content-Type": "application/json" if is_event else "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": now,
            "X-Slack-Signature": str(signature),
        }
        if attempt:
            headers |= {"X-Slack-Retry-Num": str(attempt), "X-Slack-Retry-Reason": "http_timeout"}
        self._http = self._http or aiohttp.ClientSession()
        async with self._http.post(url, data=body, headers=headers, allow_redirects=False) as response:
            if response.status not in (range(200, 300) if is_event else [200]):
                return None
            return (await response.json() or {}) if response.content_type == "application/json" else {}

"""One `tools/call` on the wire. The SDK would set up a whole session for it, which costs more than storing the call."""

from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from mcp import types
from mcp.shared.version import SUPPORTED_PROTOCOL_VERSIONS

from countersign.text.exact_json import Repeated, read_json
from gateway.errors import TurnedAway

_JSON = "application/json"
_AS_A_STREAM = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache, no-transform",
    "X-Accel-Buffering": "no",
}


class ToolCall:
    """It is answered in plain JSON. Only a call that is held turns into an event stream."""

    def __init__(self, request: web.Request, call_id: types.RequestId, params: types.CallToolRequestParams) -> None:
        self.tool, self.arguments = params.name, params.arguments or {}
        self.on_answered: Callable[[], None] | None = None  # called once the answer is on the wire
        self._request = request
        self._id = call_id
        self._progress_token = params.meta.progressToken if params.meta else None
        self._stream = web.StreamResponse()

    @classmethod
    def read(cls, request: web.Request, body: bytes) -> "ToolCall | None":
        """None for any other message, and for a faulty call, which the SDK refuses in the protocol's own words."""
        if _has_sound_headers(request):
            with suppress(ValueError, RuntimeError):
                message = types.JSONRPCRequest.model_validate(read_json(body))
                if message.method == "tools/call":
                    params = message.params or {}
                    if twice := [key for key in ("name", "arguments") if isinstance(params.get(key), Repeated)]:
                        raise TurnedAway("invalid_body", f"`{twice[0]}` is given twice. Keep one.")
                    # The dump fails on half a surrogate pair. It would turn 1e400 into null, so the arguments skip it.
                    message.model_dump(mode="json", exclude={"params": {"arguments"}})
                    return cls(request, message.id, types.CallToolRequestParams.model_validate(params))
        return None

    @property
    def wants_progress(self) -> bool:
        return self._progress_token is not None

    async def keep_alive(self, seconds: float, status: str) -> None:
        """Something to hear before the answer: progress, or else a comment, so that no proxy sees silence."""
        if "text/event-stream" not in self._request.headers["Accept"]:
            return
        params = {"progressToken": self._progress_token, "progress": seconds, "message": status}
        progress = types.JSONRPCNotification(jsonrpc="2.0", method="notifications/progress", params=params)
        with suppress(ConnectionError):  # the caller has left, and aiohttp is about to cancel the handler
            if not self._stream.prepared:
                self._stream.headers.update(_AS_A_STREAM)
                await self._stream.prepare(self._request)
            await self._stream.write(_event(_encoded(progress)) if self.wants_progress else b": waiting\n\n")

    async def answer(self, outcome: types.CallToolResult | types.ErrorData) -> web.StreamResponse:
        if isinstance(outcome, types.ErrorData):
            body = _encoded(types.JSONRPCError(jsonrpc="2.0", id=self._id, error=outcome))
        else:
            result = outcome.model_dump(by_alias=True, mode="json", exclude_none=True)
            body = _encoded(types.JSONRPCResponse(jsonrpc="2.0", id=self._id, result=result))
        response = self._stream if self._stream.prepared else web.Response(body=body, content_type=_JSON)
        with suppress(ConnectionError):  # the caller has left, which is no fault
            if response.prepared:
                await response.write(_event(body))
            else:
                await response.prepare(self._request)
                await response.write_eof()
            if self.on_answered:
                self.on_answered()
        return response


def _has_sound_headers(request: web.Request) -> bool:
    headers = request.headers
    return (
        any(kind.strip().startswith(_JSON) for kind in headers.get("Accept", "").split(","))
        and headers.get("Content-Type", "").replace(",", ";").partition(";")[0].strip() == _JSON
        and headers.get("MCP-Protocol-Version", types.DEFAULT_NEGOTIATED_VERSION) in SUPPORTED_PROTOCOL_VERSIONS
    )


def _encoded(message: types.JSONRPCNotification | types.JSONRPCResponse | types.JSONRPCError) -> bytes:
    return message.model_dump_json(by_alias=True, exclude_none=True).encode()


def _event(data: bytes) -> bytes:
    return b"event: message\ndata: " + data + b"\n\n"

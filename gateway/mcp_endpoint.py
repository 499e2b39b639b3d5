"""`/mcp` on the wire. The MCP SDK's server speaks the protocol, and `McpTools` supplies the answers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import McpError, types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from countersign import __version__
from gateway.mcp import INSTRUCTIONS, McpTools
from gateway.tool_call import Answer, ToolCall


class McpEndpoint:
    """An ASGI app. A call that is held is answered as an event stream, and everything else in plain JSON."""

    def __init__(self, tools: McpTools) -> None:
        self._tools = tools
        self._server: Server[Any, Request] = Server("countersign", __version__, INSTRUCTIONS)
        # Not by the SDK's decorators, which would reshape what must pass through whole.
        self._server.request_handlers[types.ListToolsRequest] = self._list_tools
        self._server.request_handlers[types.CallToolRequest] = self._relay_updates
        self._as_json = StreamableHTTPSessionManager(self._server, stateless=True, json_response=True)
        self._as_stream = StreamableHTTPSessionManager(self._server, stateless=True)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the SDK's server. It gets a task of its own, since a task group must end in the task that began it."""
        is_up, is_over = asyncio.Event(), asyncio.Event()

        async def run() -> None:
            async with self._as_json.run(), self._as_stream.run():
                is_up.set()
                await is_over.wait()

        task = asyncio.create_task(run())
        await is_up.wait()
        try:
            yield
        finally:
            is_over.set()
            await task

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        request.state.call = call = ToolCall.read(request.headers, request.state.body)
        if not call:
            return await self._as_json.handle_request(scope, receive, send)

        async def send_and_confirm(message: Message) -> None:
            answer = call.answer
            await send(message)
            if answer and answer.on_sent and message.get("body"):
                answer.on_sent()

        work = asyncio.create_task(self._tools.call(request.state.bearer, call))
        try:
            if isinstance(update := await call.next_update(), Answer):
                # Not through the SDK, whose session adds up to 8% to an ungated call, and 7 to 11% to its CPU time.
                await _as_response(call, update)(scope, receive, send_and_confirm)
            else:
                request.state.first_update = update
                await self._as_stream.handle_request(scope, receive, send_and_confirm)
        finally:
            work.cancel()

    @property
    def _request(self) -> Request:
        request = self._server.request_context.request
        assert request
        return request

    async def _list_tools(self, _: types.ListToolsRequest) -> types.ServerResult:
        return types.ServerResult(types.ListToolsResult(tools=self._tools.offered_to(self._request.state.bearer)))

    async def _relay_updates(self, _: types.CallToolRequest) -> types.ServerResult:
        """Send a held call's progress, and return its answer. The SDK's own reading of the call has rounded numbers."""
        context, state = self._server.request_context, self._request.state
        call: ToolCall | None = state.call
        if not call:  # as with a key that is given twice, of which the SDK takes the last
            raise McpError(types.ErrorData(code=types.INVALID_PARAMS, message="Invalid request parameters"))
        update = state.first_update
        while not isinstance(update, Answer):
            if call.progress_token is not None:
                await context.session.send_progress_notification(
                    call.progress_token, update.seconds, message=update.status, related_request_id=str(call.id)
                )
            update = await call.next_update()
        if isinstance(update.outcome, types.ErrorData):
            raise McpError(update.outcome)
        return types.ServerResult(update.outcome)


def _as_response(call: ToolCall, answer: Answer) -> Response:
    message: types.JSONRPCError | types.JSONRPCResponse
    if isinstance(answer.outcome, types.ErrorData):
        message = types.JSONRPCError(jsonrpc="2.0", id=call.id, error=answer.outcome)
    else:
        result = answer.outcome.model_dump(by_alias=True, mode="json", exclude_none=True)
        message = types.JSONRPCResponse(jsonrpc="2.0", id=call.id, result=result)
    return Response(message.model_dump_json(by_alias=True, exclude_none=True), media_type="application/json")

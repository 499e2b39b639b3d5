"""`/mcp`: the servers' tools behind the policy. A call is stored and run by a job; the HTTP request only watches it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import structlog
from aiohttp import web
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from countersign import __version__
from countersign.ledger.action import OPEN, Action
from countersign.ledger.ledger import Ledger
from countersign.policy.verdict import is_offered
from countersign.tools.protocol import Tools
from gateway.asgi import serve_by_asgi
from gateway.bearers import Bearer
from gateway.errors import TurnedAway, as_refusals
from gateway.mcp_results import as_result, not_a_result
from gateway.requests import Requests, is_waiting
from gateway.tool_call import ToolCall
from gateway.watch import Watch
from gateway.wording import status_message, waiting_for

log = structlog.get_logger()

PROGRESS_SECONDS = 10.0
WAIT, CANCEL = "countersign_wait", "countersign_cancel"
INSTRUCTIONS = (
    'Some of these tools wait for a person\'s approval in Slack. An answer that begins "Not run yet" is no failure: '
    f"call {WAIT} with its id. If a call was rejected, say so, and do not try it again in another form."
)
_BY_ID = {
    "type": "object",
    "properties": {"id": {"type": "string", "description": "The request's id, such as A-1042."}},
    "required": ["id"],
}
OWN_TOOLS = [
    types.Tool(
        name=WAIT,
        description='Go on waiting for a call that answered "Not run yet", and get its result once it has run.',
        inputSchema=_BY_ID,
        annotations=types.ToolAnnotations(readOnlyHint=True),
    ),
    types.Tool(
        name=CANCEL, description="Withdraw a call that is still waiting, so that it never runs.", inputSchema=_BY_ID
    ),
]


class McpGateway:
    def __init__(self, ledger: Ledger, tools: Tools, requests: Requests, watch: Watch) -> None:
        self._ledger = ledger
        self._tools = tools
        self._requests = requests
        self._watch = watch
        self._server: Server[Any, Any] = Server("countersign", __version__, INSTRUCTIONS)
        # Not by the SDK's decorator, which would reshape what must pass through whole.
        self._server.request_handlers[types.ListToolsRequest] = self._list_tools
        self._manager = StreamableHTTPSessionManager(self._server, stateless=True, json_response=True)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """In a task of its own, since the SDK's task group must be left by the task that entered it."""
        is_up, is_over = asyncio.Event(), asyncio.Event()

        async def run() -> None:
            async with self._manager.run():
                is_up.set()
                await is_over.wait()

        task = asyncio.create_task(run())
        await is_up.wait()
        try:
            yield
        finally:
            is_over.set()
            await task

    async def handle(self, request: web.Request, bearer: Bearer, body: bytes) -> web.StreamResponse:
        if call := ToolCall.read(request, body):
            return await call.answer(await self._call_tool(bearer, call))
        return await serve_by_asgi(self._manager.handle_request, request, body, bearer=bearer)

    async def _list_tools(self, _: types.ListToolsRequest) -> types.ServerResult:
        request = self._server.request_context.request
        assert request
        policy, roles = self._ledger.policy, request.state.bearer.requester.roles
        offered = [
            types.Tool.model_validate(spec.listing | {"name": name})
            for name, spec in self._tools.specs.items()
            if spec.listing and name not in (WAIT, CANCEL) and is_offered(policy, name, roles)
        ]
        return types.ServerResult(types.ListToolsResult(tools=[*offered, *OWN_TOOLS]))

    async def _call_tool(self, bearer: Bearer, call: ToolCall) -> types.CallToolResult | types.ErrorData:
        try:
            with as_refusals():
                return await self._answer(bearer, call)
        except TurnedAway as refusal:
            if refusal.code == "unknown_tool":
                return types.ErrorData(code=types.INVALID_PARAMS, message=str(refusal))
            # After an outage the call may be stored all the same, so that is no promise that it did not run.
            return not_a_result(f"{'Not run. ' * (refusal.status in (422, 429))}{refusal}")
        except Exception:
            log.exception("gateway_failed")
            return types.ErrorData(code=types.INTERNAL_ERROR, message="Countersign's log has the error.")

    async def _answer(self, bearer: Bearer, call: ToolCall) -> types.CallToolResult:
        requests = self._requests
        if call.tool in (WAIT, CANCEL):
            action = await requests.find(bearer, str(call.arguments.get("id", "")))
        else:
            action = await requests.submit_or_join(bearer, call.tool, call.arguments)
        if call.tool == CANCEL:
            call.on_answered = partial(requests.note_collected, await requests.withdraw(action))
            return types.CallToolResult(content=[types.TextContent(type="text", text=f"{action.ref} is withdrawn.")])

        started = time.monotonic()
        ending = await requests.quick_ending(action, bearer.hold_seconds)
        action = ending.action if ending else await self._hold(bearer, call, action, started)
        if action.state in OPEN:
            return not_a_result(
                f'{await self._status(action)} To go on, call {WAIT} with id "{action.ref}", or make the same call '
                f"again: it will not run twice. It goes on without you unless you call {CANCEL}."
            )
        whole = ending.result if ending else await requests.result_of(action)
        result = as_result(action, whole, self._tools.specs.get(action.tool))
        call.on_answered = partial(requests.note_collected, action)
        return result

    async def _hold(self, bearer: Bearer, call: ToolCall, action: Action, started: float) -> Action:
        while True:
            left = bearer.hold_seconds - (time.monotonic() - started)
            action = await self._requests.wait(bearer, action, min(left, PROGRESS_SECONDS))
            if left <= PROGRESS_SECONDS or not is_waiting(action) or self._watch.is_closing:
                return action
            await call.keep_alive(time.monotonic() - started, await self._status(action) if call.wants_progress else "")

    async def _status(self, action: Action) -> str:
        return status_message(action, await waiting_for(self._ledger.directory, action))

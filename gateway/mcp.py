"""`/mcp`: the servers' tools behind the policy. A call is stored and run by a job; the HTTP request only watches it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import structlog
from aiohttp import web
from mcp import McpError, types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from countersign import __version__
from countersign.ledger.action import OPEN, Action
from countersign.ledger.ledger import Ledger
from countersign.policy.verdict import is_offered
from countersign.tools.protocol import Tools
from gateway.asgi import Exchange
from gateway.bearers import Bearer
from gateway.errors import TurnedAway, as_refusals
from gateway.mcp_results import as_result, not_a_result
from gateway.requests import Requests, is_waiting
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
        # Not by the SDK's decorators, which would validate and reshape what must pass through whole.
        self._server.request_handlers[types.ListToolsRequest] = self._list_tools
        self._server.request_handlers[types.CallToolRequest] = self._call_tool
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
        return await Exchange(request, body).run(self._manager.handle_request, bearer=bearer)

    def _asker(self) -> tuple[Bearer, Exchange]:
        request = self._server.request_context.request
        assert request
        return request.state.bearer, request.state.exchange

    async def _list_tools(self, _: types.ListToolsRequest) -> types.ServerResult:
        policy, roles = self._ledger.policy, self._asker()[0].requester.roles
        offered = [
            types.Tool.model_validate(spec.listing | {"name": name})
            for name, spec in self._tools.specs.items()
            if spec.listing and name not in (WAIT, CANCEL) and is_offered(policy, name, roles)
        ]
        return types.ServerResult(types.ListToolsResult(tools=[*offered, *OWN_TOOLS]))

    async def _call_tool(self, request: types.CallToolRequest) -> types.ServerResult:
        try:
            with as_refusals():
                return types.ServerResult(await self._answer(request.params.name, request.params.arguments or {}))
        except TurnedAway as refusal:
            if refusal.code == "unknown_tool":
                raise McpError(types.ErrorData(code=types.INVALID_PARAMS, message=str(refusal))) from None
            # After an outage the call may be stored all the same, so that is no promise that it did not run.
            return types.ServerResult(not_a_result(f"{'Not run. ' * (refusal.status in (422, 429))}{refusal}"))
        except Exception:
            log.exception("gateway_failed")
            raise McpError(
                types.ErrorData(code=types.INTERNAL_ERROR, message="Countersign's log has the error.")
            ) from None

    async def _answer(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        (bearer, exchange), requests = self._asker(), self._requests
        if tool in (WAIT, CANCEL):
            action = await requests.find(bearer, str(arguments.get("id", "")))
        else:
            action = await requests.submit_or_join(bearer, tool, arguments)
        if tool == CANCEL:
            exchange.on_answered = partial(requests.note_collected, await requests.withdraw(action))
            return types.CallToolResult(content=[types.TextContent(type="text", text=f"{action.ref} is withdrawn.")])

        action = await self._hold(bearer, exchange, action)
        if action.state in OPEN:
            return not_a_result(
                f'{await self._status(action)} To go on, call {WAIT} with id "{action.ref}", or make the same call '
                f"again: it will not run twice. It goes on without you unless you call {CANCEL}."
            )
        result = as_result(action, await requests.result_of(action), self._tools.specs.get(action.tool))
        exchange.on_answered = partial(requests.note_collected, action)
        return result

    async def _hold(self, bearer: Bearer, exchange: Exchange, action: Action) -> Action:
        meta, clock = self._server.request_context.meta, asyncio.get_running_loop().time
        started = clock()
        while True:
            left = bearer.hold_seconds - (clock() - started)
            action = await self._requests.wait(bearer, action, min(left, PROGRESS_SECONDS))
            if left <= PROGRESS_SECONDS or not is_waiting(action) or self._watch.is_closing:
                return action
            progress = None
            if meta and meta.progressToken is not None:
                params = {
                    "progressToken": meta.progressToken,
                    "progress": clock() - started,
                    "message": await self._status(action),
                }
                progress = types.JSONRPCNotification(jsonrpc="2.0", method="notifications/progress", params=params)
            with suppress(ConnectionError):  # its caller has left, and this handler is about to be cancelled
                await exchange.keep_alive(progress)

    async def _status(self, action: Action) -> str:
        return status_message(action, await waiting_for(self._ledger.directory, action))

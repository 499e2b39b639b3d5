"""Keeps one MCP server connected, and says why when it is not. No other module touches the MCP adapters."""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

import structlog
from langchain_mcp_adapters.sessions import Connection as Transport
from langchain_mcp_adapters.sessions import StreamableHttpConnection, create_session
from mcp import McpError, types

from countersign.policy.tool_spec import ToolSpec
from countersign.settings.agent_file import McpServer
from countersign.settings.network import network_variables
from countersign.tools.connection import Connection
from countersign.tools.diagnosis import explain
from countersign.tools.http_client import BadStatus, http_client
from countersign.tools.oauth.bearer import Bearer
from countersign.tools.oauth.store import LoginStore
from countersign.tools.pace import Quiet, spaced_out
from countersign.tools.whole_lines import WHOLE_LINES

log = structlog.get_logger()

HANDSHAKE_SECONDS = 60.0  # generous: `npx` and `uvx` install the server first
PING_SECONDS = 10.0  # an idle server that is silent for this long has hung
IDLE_PING_EVERY = 60.0
LIST_EVERY = 600.0  # many servers never announce a change of their tools
BUSY_PING_EVERY = 1.0  # only a ping reveals that an HTTP server died during a call
MAX_BACKOFF_SECONDS = 8.0  # under the time that a call waits for a server
STEADY_SECONDS = 5.0  # a session that ends sooner does not end an outage
PASSED_ON = ("COUNTERSIGN_DATA", "COUNTERSIGN_SAMPLE_DB")


class Supervisor:
    """Its session opens and closes in one task, as the MCP library demands."""

    def __init__(self, name: str, settings: McpServer, on_tools: Callable[[], None], logins: LoginStore | None) -> None:
        self.name = name
        self.tools: list[ToolSpec] = []
        self.connection: Connection | None = None
        self.problem = "It has not answered yet."
        self.tried = asyncio.Event()
        self.settings = settings
        self._on_tools = on_tools
        self._opened: Connection | None = None  # as `connection`, but also during the handshake
        self._stopping = asyncio.Event()
        self._list_at = 0.0  # when its tools are next to be listed
        self._quiet = Quiet()
        self._bearer = Bearer(name, settings, logins) if settings.oauth else None
        self._failing_since = time.monotonic()

    def stop(self) -> None:
        self._stopping.set()
        if self._opened:
            self._opened.close()

    def retire(self) -> None:
        """Stop once no call is waiting for an answer."""
        if self.connection and self.connection.calls_in_flight:
            asyncio.get_running_loop().call_later(0.25, self.retire)
        else:
            self.stop()

    async def list_afresh(self) -> None:
        """An approved call waits on this, so a server that is only busy is asked a second time."""
        if not (connection := self.connection):
            raise ConnectionError
        await connection.sit_out_a_short_wait()
        if not await self._list_unless_busy(connection):
            await connection.sit_out_a_short_wait()
            await self._list_tools(connection)

    async def supervise(self) -> None:
        while not self._stopping.is_set():
            try:
                await self._hold()
            except Exception as error:
                self._report(error)
            backoff = spaced_out(time.monotonic() - self._failing_since, 0.1, MAX_BACKOFF_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), max(backoff, self._quiet.seconds_left))
        if self._bearer:
            await self._bearer.close()

    async def _hold(self) -> None:
        async with asyncio.timeout(None) as goodbye, create_session(self._transport()) as session:
            connection = self._opened = Connection(session, self._quiet)
            try:
                if self._stopping.is_set():
                    return
                await connection.ask(session.initialize(), HANDSHAKE_SECONDS)
                await self._list_tools(connection)
                self.connection, self.problem = connection, ""
                self.tried.set()
                log.info("mcp_connected", server=self.name, tools=len(self.tools))
                await self._watch(connection)
            except Exception as error:
                self._report(error)  # now, because ending a hung process takes seconds
            finally:
                self.connection = None
                connection.close()
                for request in connection.requests:
                    request.cancel()
                if self.settings.url:  # a hung server never answers the request that ends the session
                    goodbye.reschedule(asyncio.get_running_loop().time() + 1)

    async def _watch(self, connection: Connection) -> None:
        opened_at = time.monotonic()
        try:
            while not connection.has_ended:
                if not self._quiet.seconds_left:
                    if self._list_at <= time.monotonic() and not connection.calls_in_flight:
                        await self._list_unless_busy(connection)
                    if _is_due_a_ping(connection):
                        await self._check_alive(connection)
                await asyncio.wait([connection.lost], timeout=0.25)
            raise connection.refusal or ConnectionError
        finally:
            if time.monotonic() - opened_at >= STEADY_SECONDS:
                self._failing_since = time.monotonic()

    async def _check_alive(self, connection: Connection) -> None:
        """Many servers answer nothing while a tool runs, so silence counts only when no call is waiting."""
        ping = asyncio.create_task(connection.ping())
        try:
            while not (await asyncio.wait([ping], timeout=PING_SECONDS))[0]:
                if not connection.calls_in_flight:
                    raise TimeoutError
            with suppress(ConnectionError):  # it has closed the connection, which keeps the reason
                ping.result()
        finally:
            ping.cancel()

    async def _list_unless_busy(self, connection: Connection) -> bool:
        try:
            await self._list_tools(connection)
        except McpError as error:
            if not ((bad := BadStatus.behind(error)) and bad.status == 429):
                raise
            self._list_at = time.monotonic() + IDLE_PING_EVERY
            return False
        return True

    async def _list_tools(self, connection: Connection) -> None:
        self._list_at = time.monotonic() + LIST_EVERY
        tools: list[types.Tool] = []
        cursor = None
        async with asyncio.timeout(HANDSHAKE_SECONDS):
            while True:
                page = await connection.ask(
                    connection.session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
                )
                tools += page.tools
                if not (cursor := page.nextCursor):
                    break
        if (specs := [_spec(tool, self.name) for tool in tools]) != self.tools:
            self.tools = specs
            self._on_tools()

    async def _on_message(self, message: object) -> None:
        match message:
            case types.ServerNotification(root=types.ToolListChangedNotification()):
                self._list_at = 0.0

    def _transport(self) -> Transport:
        settings, session_kwargs = self.settings, {"message_handler": self._on_message}
        if settings.url:
            over_http: StreamableHttpConnection = {
                "transport": "streamable_http",
                "url": settings.url,
                "httpx_client_factory": partial(http_client, quiet=self._quiet),
                "headers": dict(settings.headers),
                "sse_read_timeout": timedelta(days=1),  # each call has its own timeout; this one would end them all
                "session_kwargs": session_kwargs,
            }
            if self._bearer:
                over_http["auth"] = self._bearer
            return over_http
        command = settings.command or ""
        passed_on = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        return {
            "transport": "stdio",
            "command": shutil.which(command, path=Path(sys.executable).parent) or command,
            "args": list(settings.args),
            "env": passed_on | network_variables() | dict(settings.env),
            "cwd": settings.cwd,
            "encoding": WHOLE_LINES,
            "encoding_error_handler": "replace",
            "session_kwargs": session_kwargs,
        }

    def _report(self, error: BaseException) -> None:
        problem = "It was stopped." if self._stopping.is_set() else explain(error, self.settings)
        if problem != self.problem and not self._stopping.is_set():
            log.warning("mcp_down", server=self.name, problem=problem)
        self.problem = problem
        self.tried.set()


def _is_due_a_ping(connection: Connection) -> bool:
    now = time.monotonic()
    if not connection.calls_in_flight:
        return now - connection.heard_at >= IDLE_PING_EVERY
    every = spaced_out(now - connection.called_at, BUSY_PING_EVERY, IDLE_PING_EVERY)
    return now - connection.heard_at >= every


def _spec(tool: types.Tool, server: str) -> ToolSpec:
    hints = tool.annotations or types.ToolAnnotations()
    return ToolSpec(
        name=tool.name,
        description=(tool.description or "").strip() or tool.name,  # Bedrock refuses an empty one
        schema=tool.inputSchema,
        server=server,
        read_only=bool(hints.readOnlyHint),
        idempotent=bool(hints.idempotentHint),
        output_schema=tool.outputSchema,
        listing=tool.model_dump(mode="json", by_alias=True, exclude_none=True),
    )

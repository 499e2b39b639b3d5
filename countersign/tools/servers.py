"""Held sessions to the MCP servers. No other module touches the MCP adapters."""

import asyncio
import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import httpx
import structlog
from langchain_mcp_adapters.sessions import Connection as Transport
from langchain_mcp_adapters.sessions import create_session
from mcp import McpError, types

from countersign.policy.expressions import CannotEvaluate
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.agent_file import McpServer
from countersign.tools.connection import Connection
from countersign.tools.results import ToolResult, fit, read_result

log = structlog.get_logger()

START_SECONDS = 15.0  # how long start() waits for first attempts
HANDSHAKE_SECONDS = 60.0  # generous: `npx` and `uvx` install the server first
RESTART_SECONDS = 10.0  # how long a call waits for a server that has just died
PING_SECONDS = 10.0  # an idle server that is silent for this long has hung
IDLE_PING_EVERY = 5.0
BUSY_PING_EVERY = 1.0  # only a ping reveals that an HTTP server died during a call
MAX_BACKOFF_SECONDS = 2.0
PASSED_ON = ("COUNTERSIGN_DATA", "COUNTERSIGN_SAMPLE_DB")
USABLE_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")  # Bedrock refuses a whole request over one other name


class NotSent(Exception):
    """The call certainly never reached the server."""


class NoAnswer(Exception):
    """The call may have reached the server, and may have run."""


class ToolServers:
    def __init__(self, servers: Mapping[str, McpServer]) -> None:
        self._servers = {name: _Server(name, settings, self._index) for name, settings in servers.items()}
        self._supervisors: list[asyncio.Task[None]] = []
        self._left_out: dict[str, str] = {}
        self.specs: Mapping[str, ToolSpec] = {}

    @property
    def problems(self) -> dict[str, str]:
        """By server: why it is down or, if it is up, why some of its tools are left out."""
        return self._left_out | {name: server.problem for name, server in self._servers.items() if server.problem}

    @property
    def all_up(self) -> bool:
        return all(server.connection for server in self._servers.values())

    def is_up(self, server: str) -> bool:
        return self._servers[server].connection is not None

    async def start(self) -> None:
        self._supervisors = [asyncio.create_task(server.supervise()) for server in self._servers.values()]
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                for server in self._servers.values():
                    await server.tried.wait()

    async def stop(self) -> None:
        for server in self._servers.values():
            server.stop()
        await asyncio.gather(*self._supervisors)

    async def ready(self, tool: str, timeout: float = 5) -> bool:
        """Wait until the tool's server is connected. An unknown tool may be that of a server not yet reached."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self._connection_to(tool) is None:
                    if tool not in self.specs and self.all_up:
                        return False
                    await asyncio.sleep(0.05)
                return True
        return False

    async def call(
        self, tool: str, arguments: Mapping[str, Any], *, meta: Mapping[str, Any] | None = None, timeout: float = 60
    ) -> ToolResult:
        """Send one call, once. Raises NotSent or NoAnswer."""
        params = {"name": tool, "arguments": dict(arguments), "_meta": dict(meta) if meta else None}
        try:
            json.dumps(params, ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise NotSent(f"The arguments of {tool} cannot be written as JSON.") from error
        connection = await self._live_connection(tool, timeout)
        request = types.ClientRequest(types.CallToolRequest(params=types.CallToolRequestParams.model_validate(params)))
        connection.calls_in_flight += 1
        try:
            # ClientSession.call_tool would check the output schema, and raise for a call that has run.
            return read_result(
                await connection.ask(connection.session.send_request(request, types.CallToolResult), timeout)
            )
        except McpError as error:
            return ToolResult(fit(error.error.message), is_error=True)
        except TimeoutError as error:
            raise NoAnswer(f"{tool} did not answer within {timeout:g} seconds.") from error
        except ConnectionError as error:
            raise NoAnswer(f"The connection was lost before {tool} answered.") from error
        except ValueError as error:
            raise NoAnswer(f"The answer of {tool} is not a valid MCP result.") from error
        finally:
            connection.calls_in_flight -= 1

    def expect_call(self, tool: str) -> None:
        """Send the ping that goes before a call now, so that its answer is in by then."""
        if connection := self._connection_to(tool):
            connection.ping_ahead()

    async def look_up(self, tool: str, arguments: dict[str, Any], meta: dict[str, Any], timeout: float) -> Any:
        """A tool's answer as a fact."""
        await self.ready(tool)
        try:
            result = await self.call(tool, arguments, meta=meta, timeout=timeout)
        except (NotSent, NoAnswer) as error:
            raise CannotEvaluate(str(error)) from None
        if result.is_error:
            raise CannotEvaluate(f"{tool} failed: {result.text[:200]}")
        return result.text if result.data is None else result.data

    async def _live_connection(self, tool: str, timeout: float) -> Connection:
        """Ping first: a call sent to a server that is already dead would leave a person to find out if it ran."""
        with suppress(TimeoutError):
            for is_last_try in (False, True):
                if connection := self._connection_to(tool):
                    with suppress(ConnectionError):
                        async with asyncio.timeout(timeout):
                            await connection.prove_alive()
                        return connection
                    if not is_last_try:
                        await self.ready(tool, RESTART_SECONDS)
        if tool not in self.specs:
            raise NotSent(f"No connected server offers {tool}.")
        name = self.specs[tool].server
        raise NotSent(f"The server {name} is not available. {self._servers[name].problem or 'It is not answering.'}")

    def _connection_to(self, tool: str) -> Connection | None:
        connection = self._servers[self.specs[tool].server].connection if tool in self.specs else None
        return connection if connection and not connection.lost.done() else None

    def _index(self) -> None:
        """A name that two servers claim goes to neither: a call approved for one must never run on the other."""
        listed = [spec for server in self._servers.values() for spec in server.tools]
        claims = Counter(spec.name for spec in listed)
        specs: dict[str, ToolSpec] = {}
        reasons: dict[str, list[str]] = {}
        for spec in listed:
            if not USABLE_NAME.fullmatch(spec.name):
                why = "models refuse its name. Rename it with at most 64 letters, digits, _ or -."
            elif claims[spec.name] > 1:
                owners = " and ".join(other.server for other in listed if other.name == spec.name)
                why = f"it is offered by {owners}. Rename it on one of them."
            else:
                specs[spec.name] = spec
                continue
            reasons.setdefault(spec.server, []).append(f"The tool {spec.name!r} is left out: {why}")
        left_out = {server: " ".join(sentences) for server, sentences in reasons.items()}
        for server, problem in left_out.items() - self._left_out.items():
            log.warning("mcp_tools_left_out", server=server, problem=problem)
        self.specs, self._left_out = specs, left_out


class _Server:
    """Keeps one server connected. Its session opens and closes in one task, as the MCP library demands."""

    def __init__(self, name: str, settings: McpServer, on_tools: Callable[[], None]) -> None:
        self.name = name
        self.tools: list[ToolSpec] = []
        self.connection: Connection | None = None
        self.problem = "It has not answered yet."
        self.tried = asyncio.Event()
        self._settings = settings
        self._on_tools = on_tools
        self._opened: Connection | None = None  # as `link`, but also during the handshake
        self._stopping = asyncio.Event()
        self._tools_changed = False
        self._backoff = 0.1

    def stop(self) -> None:
        self._stopping.set()
        if self._opened:
            self._opened.close()

    async def supervise(self) -> None:
        while not self._stopping.is_set():
            try:
                await self._hold()
            except Exception as error:
                self._report(error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), self._backoff)
            self._backoff = min(self._backoff * 2, MAX_BACKOFF_SECONDS)

    async def _hold(self) -> None:
        async with asyncio.timeout(None) as goodbye, create_session(self._transport()) as session:
            connection = self._opened = Connection(session)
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
                if self._settings.url:  # a hung server never answers the request that ends the session
                    goodbye.reschedule(asyncio.get_running_loop().time() + 1)

    async def _watch(self, connection: Connection) -> None:
        clock = asyncio.get_running_loop().time
        last_ping = clock()
        while not connection.lost.done():
            if self._tools_changed and not connection.calls_in_flight:
                await self._list_tools(connection)
            if clock() - last_ping >= (BUSY_PING_EVERY if connection.calls_in_flight else IDLE_PING_EVERY):
                await self._check_alive(connection)
                last_ping, self._backoff = clock(), 0.1
            await asyncio.wait([connection.lost], timeout=0.25)
        raise ConnectionError

    async def _check_alive(self, connection: Connection) -> None:
        """Many servers answer nothing while a tool runs, so silence counts only when no call is waiting."""
        ping = asyncio.create_task(connection.ping())
        try:
            while not (await asyncio.wait([ping], timeout=PING_SECONDS))[0]:
                if not connection.calls_in_flight:
                    raise TimeoutError
            ping.result()
        finally:
            ping.cancel()

    async def _list_tools(self, connection: Connection) -> None:
        self._tools_changed = False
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
        self.tools = [_spec(tool, self.name) for tool in tools]
        self._on_tools()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ServerNotification):
            self._tools_changed |= isinstance(message.root, types.ToolListChangedNotification)

    def _transport(self) -> Transport:
        settings, session_kwargs = self._settings, {"message_handler": self._on_message}
        if settings.url:
            return {
                "transport": "streamable_http",
                "url": settings.url,
                "headers": dict(settings.headers),
                "sse_read_timeout": timedelta(days=1),  # each call has its own timeout; this one would end them all
                "session_kwargs": session_kwargs,
            }
        command = settings.command or ""
        return {
            "transport": "stdio",
            "command": shutil.which(command, path=Path(sys.executable).parent) or command,
            "args": list(settings.args),
            "env": {name: os.environ[name] for name in PASSED_ON if name in os.environ} | dict(settings.env),
            "cwd": settings.cwd,
            "encoding_error_handler": "replace",
            "session_kwargs": session_kwargs,
        }

    def _report(self, error: BaseException) -> None:
        problem = "It was stopped." if self._stopping.is_set() else _explain(error, self._settings)
        if problem != self.problem and not self._stopping.is_set():
            log.warning("mcp_down", server=self.name, problem=problem)
        self.problem = problem
        self.tried.set()


def _explain(error: BaseException, settings: McpServer) -> str:
    """The cause and the fix. Never the error's own text, which can quote a URL or a header with a secret in it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case httpx.HTTPStatusError(response=response):
            check = (
                "the credentials in its `headers`" if response.status_code in (401, 403) else "its `url` and its log"
            )
            return f"It answered HTTP {response.status_code}. Check {check}."
        case httpx.ConnectError() | httpx.ConnectTimeout():
            return "It could not be reached. Check that it is running, and its `url` in agent.yaml."
        case TimeoutError():
            return "It is not answering. Check its log."
        case FileNotFoundError() | PermissionError() | NotADirectoryError():
            return f"{settings.command} could not be started: {error.strerror}. Check its `command` and `cwd`."
        case McpError() | ValueError() | RuntimeError():
            return f"It did not list its tools ({type(error).__name__}). Check its settings in agent.yaml, and its log."
    if settings.url:
        return "It ended the session. Check that it is running, and that its `url` is the MCP endpoint."
    return f"Its process ended. Run {settings.command} by hand to see why."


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
    )

"""The MCP servers as one set of tools: which there are, and how a call is sent."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import structlog
from mcp import McpError, types

from countersign.policy.expressions import CannotEvaluate
from countersign.policy.model.field_types import is_glob
from countersign.policy.tool_spec import ToolSpec
from countersign.settings.agent_file import McpServer
from countersign.settings.clients import CallerTool
from countersign.tools.catalog import Catalog
from countersign.tools.connection import Connection
from countersign.tools.oauth.store import LoginStore
from countersign.tools.results import ToolResult, fit, read_result
from countersign.tools.supervisor import Supervisor

log = structlog.get_logger()

START_SECONDS = 15.0  # how long start() waits for first attempts
RESTART_SECONDS = 10.0  # how long a call waits for a server that has just died
USABLE_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")  # Bedrock refuses a whole request over one other name
LATE_GRACE_SECONDS = 120.0  # after a timeout, a silent server is taken to be busy for this long, and only then hung
LATEST_ANSWER_SECONDS = 24 * 3600.0
# Any other error, such as a proxy's timeout, may have come after the tool had started.
NEVER_STARTED = (types.PARSE_ERROR, types.INVALID_REQUEST, types.METHOD_NOT_FOUND, types.INVALID_PARAMS)

LateAnswer = Callable[[], Awaitable[ToolResult]]


class NotSent(Exception):
    """The call certainly never reached the server."""


class NoAnswer(Exception):
    """The call may have reached the server, and may have run."""

    def __init__(self, reason: str, late_answer: LateAnswer | None = None) -> None:
        super().__init__(reason)
        self.late_answer = late_answer  # after a timeout: goes on waiting, and raises `NoAnswer` in its turn


class ToolServers:
    def __init__(
        self,
        servers: Mapping[str, McpServer],
        caller_tools: Mapping[str, CallerTool] | None = None,
        logins: LoginStore | None = None,
    ) -> None:
        self._servers = {name: Supervisor(name, settings, self._index, logins) for name, settings in servers.items()}
        self._supervisors: list[asyncio.Task[None]] = []
        self._left_out: dict[str, str] = {}
        self._served: Mapping[str, ToolSpec] = {}
        self._run_by_callers = {
            name: ToolSpec(name, tool.description or name, tool.arguments_schema, run_by_caller=True)
            for name, tool in (caller_tools or {}).items()
        }
        self.specs: Mapping[str, ToolSpec] = Catalog(self._run_by_callers)

    @property
    def problems(self) -> dict[str, str]:
        """By server: why it is down or, if it is up, why some of its tools are left out."""
        return self._left_out | {name: server.problem for name, server in self._servers.items() if server.problem}

    @property
    def declared(self) -> dict[str, ToolSpec]:
        """For checking a policy: the listed tools, and the globs of `caller_tools` as they are written."""
        return {**self.specs, **{name: spec for name, spec in self._run_by_callers.items() if is_glob(name)}}

    @property
    def names(self) -> list[str]:
        return list(self._servers)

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
                    if tool not in self._served and self.all_up:
                        return False
                    await asyncio.sleep(0.05)
                return True
        return False

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        meta: Mapping[str, Any] | None = None,
        timeout: float = 60,
        pings_first: bool = True,
    ) -> ToolResult:
        """Send one call, once. Raises NotSent or NoAnswer. A call that may be repeated can do without the ping."""
        params = {"name": tool, "arguments": dict(arguments), "_meta": dict(meta) if meta else None}
        try:
            json.dumps(params, ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise NotSent(f"The arguments of {tool} cannot be written as JSON.") from error
        connection = (None if pings_first else self._connection_to(tool)) or await self._live_connection(tool, timeout)
        request = types.ClientRequest(types.CallToolRequest(params=types.CallToolRequestParams.model_validate(params)))
        # ClientSession.call_tool would check the output schema, and raise for a call that has run.
        sent = connection.send(connection.session.send_request(request, types.CallToolResult))

        async def late_answer() -> ToolResult:
            with suppress(TimeoutError), connection.busy():
                return await _result_of(tool, connection.answer(sent, LATE_GRACE_SECONDS))
            with suppress(TimeoutError):
                return await _result_of(tool, connection.answer(sent, LATEST_ANSWER_SECONDS))
            raise NoAnswer(f"{tool} never answered.")

        with suppress(TimeoutError), connection.busy():
            return await _result_of(tool, connection.answer(sent, timeout))
        raise NoAnswer(f"{tool} did not answer within {timeout:g} seconds.", late_answer)

    def expect_call(self, tool: str) -> None:
        """Send the ping that goes before a call now, so that its answer is in by then."""
        if connection := self._connection_to(tool):
            connection.ping_ahead()

    async def look_up(self, tool: str, arguments: dict[str, Any], meta: dict[str, Any], timeout: float) -> Any:
        """A tool's answer as a fact."""
        await self.ready(tool)
        ask = partial(self.call, tool, arguments, meta=meta, timeout=timeout)
        try:
            try:
                result = await ask(pings_first=False)
            except NoAnswer as error:
                if error.late_answer:  # it timed out, where a lost connection is worth another try
                    raise
                await self.ready(tool, RESTART_SECONDS)
                result = await ask()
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
        if tool not in self._served:
            raise NotSent(f"No connected server offers {tool}.")
        name = self._served[tool].server
        raise NotSent(f"The server {name} is not available. {self._servers[name].problem or 'It is not answering.'}")

    def _connection_to(self, tool: str) -> Connection | None:
        connection = self._servers[self._served[tool].server].connection if tool in self._served else None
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
            elif spec.name in self._run_by_callers:
                why = "`caller_tools` has that name too. Rename one of them."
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
        self._served, self._left_out = specs, left_out
        by_callers = {name: spec for name, spec in self._run_by_callers.items() if name not in claims}
        self.specs = Catalog(by_callers | specs, frozenset(claims))


async def _result_of(tool: str, answer: Awaitable[types.CallToolResult]) -> ToolResult:
    try:
        return read_result(await answer)
    except McpError as error:
        code, message = error.error.code, fit(error.error.message)
        if code in NEVER_STARTED:
            return ToolResult(message, is_error=True)
        raise NoAnswer(f"The server of {tool} answered with error {code}: {message}") from error
    except ConnectionError as error:
        raise NoAnswer(f"The connection was lost before {tool} answered.") from error
    except ValueError as error:
        raise NoAnswer(f"The answer of {tool} is not a valid MCP result.") from error

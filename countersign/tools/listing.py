"""The tools that one server lists, and how it is asked for them."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from mcp import McpError, types

from countersign.policy.tool_spec import ToolSpec
from countersign.tools.connection import Connection
from countersign.tools.http_client import BadStatus

LIST_SECONDS = 60.0
LIST_EVERY = 600.0  # many servers never announce a change of their tools
AFTER_A_429_SECONDS = 60.0
GATHER_SECONDS = 0.05  # the longest that a listing waits for the one before it, while more calls join


class Listing:
    """It outlasts a session, so that the tools of a server that is down are still known."""

    def __init__(self, server: str, on_change: Callable[[], None]) -> None:
        self.tools: list[ToolSpec] = []
        self.due_at = 0.0
        self._server = server
        self._on_change = on_change
        self._as_sent: list[Any] = []  # the JSON that `tools` was made from
        self._asked_at = 0.0  # when that was asked for
        self._latest: asyncio.Task[None] | None = None
        self._may_join = False

    async def afresh(self, connection: Connection) -> None:
        """Calls that start together share a listing, but never one that was sent before they asked."""
        if not (self._latest and self._may_join) or self._latest.done():
            self._latest, self._may_join = connection.send(self._after(self._latest, connection)), True
        await connection.answer(self._latest)

    async def unless_busy(self, connection: Connection) -> bool:
        try:
            await self.read(connection)
        except McpError as error:
            if not ((bad := BadStatus.behind(error)) and bad.status == 429):
                raise
            self.due_at = time.monotonic() + AFTER_A_429_SECONDS
            return False
        return True

    async def read(self, connection: Connection) -> None:
        asked_at = time.monotonic()
        self.due_at = asked_at + LIST_EVERY
        async with asyncio.timeout(LIST_SECONDS):
            listed = await _every_page(connection)
        connection.heard_at = time.monotonic()
        if asked_at < self._asked_at:  # a later listing has overtaken it
            return
        if listed != self._as_sent:
            self.tools = [_spec(types.Tool.model_validate(tool), self._server) for tool in listed]
            self._as_sent = listed
            self._on_change()
        self._asked_at = asked_at

    async def _after(self, earlier: asyncio.Task[None] | None, connection: Connection) -> None:
        """An approved call waits on this, so a server that is only busy is asked a second time."""
        if earlier and not earlier.done():
            await asyncio.wait([earlier], timeout=GATHER_SECONDS)
        await connection.sit_out_a_short_wait()
        self._may_join = False
        if not await self.unless_busy(connection):
            await connection.sit_out_a_short_wait()
            await self.read(connection)


class _Page(types.PaginatedResult):
    tools: list[Any]  # read only if they have changed


async def _every_page(connection: Connection) -> list[Any]:
    tools, cursor = [], None
    while True:
        request = types.ListToolsRequest(params=types.PaginatedRequestParams(cursor=cursor))
        page = await connection.ask(connection.session.send_request(types.ClientRequest(request), _Page))
        tools += page.tools
        if not (cursor := page.nextCursor):
            return tools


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

"""A FastMCP server whose writes happen once per `countersign/action_id`."""

import json
from collections.abc import Callable
from typing import Any, cast

from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from mcp_server.database import database, query


class IdempotentServer(FastMCP):
    """Its writes must be plain functions: all tools share one connection, so none may yield inside a transaction."""

    def __init__(self, name: str) -> None:
        super().__init__(name, log_level="CRITICAL")
        self._writes: set[str] = set()

    def lookup(self, tool: Callable[..., object]) -> None:
        self.add_tool(tool, annotations=ToolAnnotations(readOnlyHint=True, idempotentHint=True, openWorldHint=False))

    def write(self, tool: Callable[..., object]) -> None:
        self._writes.add(tool.__name__)
        self.add_tool(tool, annotations=ToolAnnotations(readOnlyHint=False, idempotentHint=True, openWorldHint=False))

    def meta(self, key: str) -> Any:
        """A `countersign/` entry of the current call's `_meta`, or None."""
        return getattr(self.get_context().request_context.meta, f"countersign/{key}", None)

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> CallToolResult:  # type: ignore[override]
        if name not in self._writes:
            return await self._run(name, arguments)
        with database():  # the change, its record and its answer commit together
            query("BEGIN IMMEDIATE")
            return await self._write_once(name, arguments)

    async def _write_once(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        action_id, sent = self.meta("action_id"), _json(arguments)
        earlier = query("SELECT * FROM answers WHERE action_id = ?", action_id)
        query(
            "INSERT INTO calls (action_id, tool, arguments, requester, approvers, repeated) VALUES (?, ?, ?, ?, ?, ?)",
            *(action_id, name, sent, _json(self.meta("requester")), _json(self.meta("approvers") or []), bool(earlier)),
        )
        if earlier:
            if (earlier[0]["tool"], earlier[0]["arguments"]) != (name, sent):
                return _refusal(f"{action_id} was already used for a different call. Give each call its own action id.")
            return CallToolResult.model_validate_json(earlier[0]["result"])
        result = await self._run(name, arguments)
        if action_id:
            query("INSERT INTO answers VALUES (?, ?, ?, ?)", action_id, name, sent, result.model_dump_json())
        return result

    async def _run(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        try:
            _, record = cast(tuple[object, dict[str, Any]], await super().call_tool(name, arguments))
        except ToolError as error:
            return _refusal(str(error.__cause__ or error))
        text = json.dumps(record, ensure_ascii=False)
        return CallToolResult(content=[TextContent(type="text", text=text)], structuredContent=record)


def _refusal(why: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=why)], isError=True)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)

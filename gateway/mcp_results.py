"""An action that has ended, as an MCP result."""

import json
from typing import Any

from mcp import types

from countersign.calls.outcome_text import edit_note, outcome_text
from countersign.ledger.action import Action
from countersign.policy.arguments import clients_accept, resolved
from countersign.policy.tool_spec import ToolSpec

NOTE = "countersign_note"


def not_a_result(text: str) -> types.CallToolResult:
    """As an error, since clients throw away any other text that does not fit the tool's output schema."""
    return types.CallToolResult(content=[_text(text)], isError=True)


def as_result(
    action: Action, whole: types.CallToolResult | None, spec: ToolSpec | None, source: str = ""
) -> types.CallToolResult:
    """The answer, with `source` and the note of any edit where every client shows them to its model.

    `spec` is of the tool that the caller called, since a client checks the result against that output schema.
    """
    schema = spec.output_schema if spec else None
    if whole is None:
        is_success = action.state in ("done", "answered") and not schema
        text = f"{outcome_text(action)}\n\n{source}" if source else outcome_text(action)
        return types.CallToolResult(content=[_text(text)], isError=not is_success)
    note = " ".join(filter(None, [source, edit_note(action) if action.approval.proposed is not None else ""]))
    data, content = whole.structuredContent, [_text(note)] * bool(note) + whole.content
    as_text = [] if data is None else [_text(json.dumps(data, ensure_ascii=False))]
    if not whole.content:
        content += as_text
    if schema and not whole.isError and (data is None or not clients_accept(schema, data)):
        content += as_text if whole.content else []  # a client would throw away a success that breaks the schema
    elif not note or data is None:
        return whole.model_copy(update={"content": content})
    elif NOTE not in data and (not schema or _has_room_for_a_note(schema)):
        # Given both, some clients show their model `structuredContent` alone.
        return whole.model_copy(update={"content": content, "structuredContent": {NOTE: note} | data})
    if not whole.isError:
        content = [
            _text(f"{action.ref} ran and succeeded. Do not repeat it. It is flagged only so that you read this."),
            *content,
        ]
    return types.CallToolResult(content=content, isError=True)


def _has_room_for_a_note(schema: dict[str, Any]) -> bool:
    """Only if nothing at its root could refuse a further field. Clients check a result against the schema."""
    root = resolved(schema, schema)
    could_refuse = ("anyOf", "oneOf", "if", "not", "propertyNames", "patternProperties", "maxProperties")
    extras = [root.get(keyword, True) for keyword in ("additionalProperties", "unevaluatedProperties")]
    return "allOf" not in schema and root.keys().isdisjoint(could_refuse) and all(each in (True, {}) for each in extras)


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)

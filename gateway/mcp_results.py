"""An action that has ended, as an MCP result."""

import json
from typing import Any

from mcp import types

from countersign.calls.outcome_text import edit_note, outcome_text
from countersign.ledger.action import Action
from countersign.policy.arguments import resolved
from countersign.policy.tool_spec import ToolSpec

NOTE = "countersign_note"


def not_a_result(text: str) -> types.CallToolResult:
    """As an error, since clients throw away any other text that does not fit the tool's output schema."""
    return types.CallToolResult(content=[_text(text)], isError=True)


def as_result(action: Action, whole: types.CallToolResult | None, spec: ToolSpec | None) -> types.CallToolResult:
    schema = spec.output_schema if spec else None
    if whole is None:
        is_success = action.state in ("done", "answered") and not schema
        return types.CallToolResult(content=[_text(outcome_text(action))], isError=not is_success)
    if action.proposed is None:
        return whole

    note = edit_note(action)
    noted = whole.model_copy(update={"content": [_text(note), *whole.content]})
    if whole.structuredContent is None:
        return noted
    # Given both, some clients show their model `structuredContent` alone.
    if not schema or _has_room_for_a_note(schema):
        return noted.model_copy(update={"structuredContent": {NOTE: note} | whole.structuredContent})
    content = noted.content
    if not whole.content:
        content = [*content, _text(json.dumps(whole.structuredContent, ensure_ascii=False))]
    if not whole.isError:
        content = [
            _text("The call ran and succeeded. Do not repeat it. It is flagged only so that you read this."),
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

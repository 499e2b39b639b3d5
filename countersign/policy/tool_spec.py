"""A tool's declaration, whichever server it comes from: its name, its schemas and its hints."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any

_UNORDERED = ("required", "enum", "type")  # a server may list these in another order each time that it starts


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]  # the JSON Schema of its arguments
    server: str = ""
    read_only: bool = False
    idempotent: bool = False
    output_schema: dict[str, Any] | None = None
    run_by_caller: bool = False  # it has no server: whoever asks runs it, once that is approved
    listing: dict[str, Any] | None = field(default=None, repr=False)  # as its server gave it
    listed_as: str = ""  # if not under `name`: without its server's prefix, or as a glob of `caller_tools`

    @property
    def own_name(self) -> str:
        return self.listed_as or self.name

    @property
    def definition(self) -> dict[str, Any]:
        """What an approval of one of its calls takes for granted."""
        return {
            "server": self.server,
            "name": self.own_name,
            "description": self.description,
            "schema": _in_order(self.schema),
            "annotations": (self.listing or {}).get("annotations", {}),
        }

    @cached_property
    def digest(self) -> str:
        """Of its definition."""
        return sha256(json.dumps(self.definition, sort_keys=True).encode()).hexdigest()[:32]


def _in_order(node: Any, key: str = "") -> Any:
    if isinstance(node, dict):
        return {
            name: member if name in ("default", "const") else _in_order(member, name) for name, member in node.items()
        }
    if isinstance(node, list):
        return sorted(node, key=json.dumps) if key in _UNORDERED else [_in_order(member) for member in node]
    return node

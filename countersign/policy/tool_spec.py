"""A tool's declaration, whichever server it comes from: its name, its schemas and its hints."""

from dataclasses import dataclass, field
from typing import Any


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
    listing: dict[str, Any] | None = field(default=None, compare=False, repr=False)  # as its server gave it

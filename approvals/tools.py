"""The tools, as the ledger knows them."""

from collections.abc import Mapping
from typing import Any, Protocol

from approvals.action import Action
from config.tools import ToolSpec


class Tools(Protocol):
    @property
    def specs(self) -> Mapping[str, ToolSpec]: ...

    async def look_up(self, tool: str, arguments: dict[str, Any], meta: dict[str, Any], timeout: float) -> Any:
        """The tool's answer as data. Raises `CannotEvaluate` if there is none."""


def meta_for(action: Action) -> dict[str, Any]:
    """The `_meta` of an MCP call. Identity comes from Slack, never from the model."""
    return {
        "countersign/action_id": action.ref,
        "countersign/requester": {"id": action.requester, "email": action.asker["email"]},
        "countersign/approvers": [{"id": vote.by, "email": vote.email} for vote in action.approvers],
    }

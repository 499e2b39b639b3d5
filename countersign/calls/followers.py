"""A client's call that needs nobody mostly runs in the replica that stored it, which then need not read it back."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from mcp import types

from countersign.ledger.action import Action


@dataclass(frozen=True)
class Ending:
    """As it was stored."""

    action: Action
    result: types.CallToolResult | None


class Followers:
    """Only a short cut. Whoever hears nothing here watches the ledger, as for any other call."""

    def __init__(self) -> None:
        self._followed: dict[int, tuple[Action, asyncio.Future[Ending | None]]] = {}

    async def follow(self, action: Action, seconds: float) -> Ending | None:
        """None if this replica has not ended it in that time."""
        if action.id in self._followed:
            return None
        self._followed[action.id] = _, ending = action, asyncio.Future[Ending | None]()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    return await ending
            return None
        finally:
            del self._followed[action.id]

    def as_submitted(self, action_id: int) -> Action | None:
        """Good for one try at the claim, which fails if the action has changed since."""
        action, ending = self._followed.get(action_id, (None, None))
        return action if ending and not ending.done() else None

    def tell(self, action_id: int, news: Ending | None) -> None:
        _, ending = self._followed.get(action_id, (None, None))
        if ending and not ending.done():
            ending.set_result(news)

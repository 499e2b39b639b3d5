"""A policy's `totals`, kept up while the record is read in order. They are the ledger's sums, held in memory."""

from collections import deque
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

from countersign.db.database import Session
from countersign.ledger.action import Action
from countersign.ledger.recorded_entries import RecordedEntries
from countersign.policy.model.policy import Policy
from countersign.policy.totals import (
    ERASED,
    UNPLACED,
    Basis,
    Entry,
    Sum,
    Totals,
    all_bases,
    bases_of,
    earlier_of,
    keys_of,
    own_bases,
)
from countersign.policy.verdict import Call


class ReplayedTotals:
    def __init__(self, session: Session, policy: Policy) -> None:
        self._session, self._policy, self._recorded = session, policy, RecordedEntries(policy)
        self._own_bases = cache(partial(own_bases, policy))
        self._entries: dict[tuple[Basis, int], Entry] = {}
        self._sums: dict[tuple[Basis, str], Sum] = {}
        self._started: dict[Basis, deque[tuple[datetime, int]]] = {basis: deque() for basis in all_bases(policy)}
        self.reach = max((basis.span for basis in self._started), default=timedelta())

    def beside(self, call: Call, now: datetime) -> Totals:
        for basis, started in self._started.items():
            while started and started[0][0] <= now - basis.span:
                self._remove(basis, started.popleft()[1])
        return {
            name: earlier_of(self._policy, call.tool, name, key, self._sums_for(call.tool, name, key))
            if isinstance(key, str)
            else key
            for name, key in keys_of(self._policy, call.tool, call.names()).items()
        }

    async def put(self, action: Action, arguments: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
        """A new call, or a new revision of one."""
        for basis in self._own_bases(action.tool):
            self._remove(basis, action.id)
            entry = await self._recorded.of(self._session, basis, action, arguments, facts)
            self._entries[basis, action.id] = entry
            self._sums[basis, entry.key] = self._sums.get((basis, entry.key), Sum()) + entry.adds

    def start(self, action: Action, at: datetime) -> None:
        for basis in self._own_bases(action.tool):
            self._started[basis].append((at, action.id))

    def drop(self, action: Action) -> None:
        for basis in self._own_bases(action.tool):
            self._remove(basis, action.id)

    def _sums_for(self, tool: str, name: str, key: str) -> dict[str, Sum]:
        bases = bases_of(self._policy, tool, name)
        return {
            each: sum((self._sums.get((basis, each), Sum()) for basis in bases), Sum())
            for each in (key, UNPLACED, ERASED)
        }

    def _remove(self, basis: Basis, action_id: int) -> None:
        if entry := self._entries.pop((basis, action_id), None):
            self._sums[basis, entry.key] += -entry.adds

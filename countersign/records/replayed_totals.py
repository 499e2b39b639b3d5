"""Recomputes a policy's totals in memory while the record is replayed, with the same sums as the ledger."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

from countersign.db.database import Session
from countersign.ledger.action import Action
from countersign.ledger.recorded_entries import RecordedEntries
from countersign.policy.ladder import DAY
from countersign.policy.model.policy import Policy
from countersign.policy.sums import Sum
from countersign.policy.totals import (
    ERASED,
    UNPLACED,
    Basis,
    Entry,
    Sums,
    Totals,
    all_bases,
    bases_of,
    keys_of,
    own_bases,
    running_total,
)
from countersign.policy.verdict import Call


class ReplayedTotals:
    def __init__(self, session: Session, policy: Policy) -> None:
        self._session, self._policy, self._recorded = session, policy, RecordedEntries(policy)
        self._own_bases = cache(partial(own_bases, policy))
        self._entries: dict[tuple[Basis, int], tuple[Entry, bool]] = {}  # with whether the call still waits
        self._sums: dict[tuple[Basis, str, bool], Sum] = {}
        self._started: dict[Basis, deque[tuple[datetime, int]]] = defaultdict(deque)
        self.reach: timedelta = max([DAY, *(basis.span for basis in all_bases(policy))])

    def beside(self, call: Call, now: datetime) -> Totals:
        for basis, started in self._started.items():
            while started and started[0][0] <= now - basis.span:
                self._remove(basis, started.popleft()[1])
        return {
            name: running_total(self._policy, call.tool, name, keys, self._sums_for(call.tool, name, keys))
            if isinstance(keys, list)
            else keys
            for name, keys in keys_of(self._policy, call.tool, call.names()).items()
        }

    async def put(self, action: Action, arguments: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
        """Count a new call, or a new revision of one."""
        for basis in self._own_bases(action.tool):
            self._remove(basis, action.id)
            entry = await self._recorded.of(self._session, basis, action, arguments, facts)
            self._add(basis, action.id, entry, waits=True)

    def start(self, action: Action, at: datetime) -> None:
        for basis in self._own_bases(action.tool):
            self._add(basis, action.id, self._remove(basis, action.id), waits=False)
            self._started[basis].append((at, action.id))

    def drop(self, action: Action) -> None:
        for basis in self._own_bases(action.tool):
            self._remove(basis, action.id)

    def _sums_for(self, tool: str, name: str, keys: Sequence[str]) -> Sums:
        bases = bases_of(self._policy, tool, name)
        return {
            (key, waits): sum((self._sums.get((basis, key, waits), Sum()) for basis in bases), Sum())
            for key in {*keys, UNPLACED, ERASED}
            for waits in (True, False)
        }

    def _add(self, basis: Basis, action_id: int, entry: Entry, waits: bool) -> None:
        self._entries[basis, action_id] = entry, waits
        for key, adds in entry.items():
            self._sums[basis, key, waits] = self._sums.get((basis, key, waits), Sum()) + adds

    def _remove(self, basis: Basis, action_id: int) -> Entry:
        entry, waits = self._entries.pop((basis, action_id), ({}, False))
        for key, adds in entry.items():
            self._sums[basis, key, waits] += -adds
        return entry

"""Recorded calls in the order in which they were judged, each with what was counted at that moment."""

from collections import deque
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from countersign.db.database import Database, Session
from countersign.ledger import store
from countersign.ledger.action import Action
from countersign.ledger.store import COUNTED
from countersign.policy.ladder import DAY
from countersign.records.replayed_totals import ReplayedTotals

Arguments = dict[str, Any]

# By event id rather than by time: parallel calls are stamped first, and then take turns to be counted and stored.
_STORY = """
    SELECT events.kind, events.at, events.state AS state_then, events.content, to_json(actions) AS action
    FROM events JOIN actions ON actions.id = events.action
    WHERE (actions.created_at > %(since)s OR %(has_totals)s AND (
               actions.state IN ('pending', 'approved')
               OR actions.id IN (SELECT action FROM events WHERE at > %(since)s)))
      AND (events.kind IN ('proposed', 'edited') OR %(has_totals)s AND events.kind IN ('running', 'handed_over')
           OR (events.kind = events.state AND events.state <> ALL (%(counted)s)))
    ORDER BY events.id"""


@dataclass(frozen=True)
class RecordedCall:
    action: Action
    earlier: list[Arguments]

    @property
    def arguments(self) -> Arguments:
        """As the model proposed them."""
        return self.action.arguments if self.action.proposed is None else self.action.proposed

    @property
    def facts(self) -> dict[str, Any]:
        """As they were at the first verdict."""
        return self.action.facts if self.action.first_facts is None else self.action.first_facts


async def policy_source(session: Session, digest: str) -> str:
    (row,) = await session.rows("SELECT source FROM policies WHERE digest = %(digest)s", {"digest": digest})
    return str(row["source"])


async def calls_since(
    database: Database, since: datetime, counts: Callable[[str], bool], totals: ReplayedTotals
) -> AsyncGenerator[RecordedCall, None]:
    """`counts` says which tools need `earlier`. Only a day of their calls is held in memory.

    `totals` is kept as it stood just before the call that is yielded.
    """
    window = _Window()
    reach = max(since, datetime.fromtimestamp(0, since.tzinfo)) - max(DAY, totals.reach)
    async with await database.connect() as connection, connection.transaction(), connection.cursor("story") as rows:
        rows.itersize = 500
        await rows.execute(_STORY, {"since": reach, "counted": COUNTED, "has_totals": bool(totals.reach)})
        async for row in rows:
            action = store.as_action(row["action"])
            if row["kind"] == "proposed":
                recorded = RecordedCall(action, window.before(action))
                if action.created_at >= since:
                    yield recorded
                if row["state_then"] in COUNTED:
                    await totals.put(action, recorded.arguments, recorded.facts)
                if counts(action.tool) and row["state_then"] in COUNTED:
                    window.add(action, recorded.arguments)
            elif row["kind"] == "edited":
                # The event hides secrets, which no edit can change.
                edited = (row["content"] or {}).get("arguments", action.arguments)
                secrets = {name: value for name, value in action.arguments.items() if name in action.shown.secret}
                window.revise(action, edited | secrets)
                await totals.put(action, edited | secrets, action.facts)
            elif row["kind"] in ("running", "handed_over"):
                totals.start(action, row["at"])
            else:
                window.drop(action)
                totals.drop(action)


class _Window:
    """The calls that still count, by requester and tool."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, str], dict[int, Arguments]] = {}
        self._by_age: deque[tuple[datetime, int, dict[int, Arguments]]] = deque()

    def before(self, action: Action) -> list[Arguments]:
        while self._by_age and self._by_age[0][0] <= action.created_at - DAY:
            _, action_id, calls = self._by_age.popleft()
            calls.pop(action_id, None)
        return list(self._like(action).values())

    def add(self, action: Action, arguments: Arguments) -> None:
        calls = self._like(action)
        calls[action.id] = _numbers(arguments)
        self._by_age.append((action.created_at, action.id, calls))

    def revise(self, action: Action, arguments: Arguments) -> None:
        if action.id in (calls := self._like(action)):
            calls[action.id] = _numbers(arguments)

    def drop(self, action: Action) -> None:
        self._like(action).pop(action.id, None)

    def _like(self, action: Action) -> dict[int, Arguments]:
        return self._calls.setdefault((action.requester, action.tool), {})


def _numbers(arguments: Arguments) -> Arguments:
    return {name: value for name, value in arguments.items() if isinstance(value, int | float)}

"""Tells the turns that this replica is working on of a Stop, whichever replica took the click."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from countersign.db.database import Database
from countersign.ledger.stop import stopped_among


class StopWatch:
    """Polls for Stop, so that a slow turn ends promptly.

    It is the schema, not this, that keeps a call from starting.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._watched: dict[int, tuple[float, Callable[[], None]]] = {}

    @contextmanager
    def watching(self, turn: int, on_stop: Callable[[], None]) -> Iterator[None]:
        self._watched[turn] = time.monotonic() + self._database.timings.slow_turn_after, on_stop
        try:
            yield
        finally:
            self._watched.pop(turn, None)

    async def look(self) -> None:
        """Call `on_stop` for each slow turn that was stopped.

        It makes one query for all of them, and none for quick turns.
        """
        now = time.monotonic()
        slow = [turn for turn, (slow_at, _) in self._watched.items() if slow_at <= now]
        for turn in await stopped_among(self._database, slow) if slow else ():
            if turn in self._watched:
                _, on_stop = self._watched.pop(turn)
                on_stop()

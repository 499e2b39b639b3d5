"""The clock used for deadlines. The demo and the tests can move it forward."""

from datetime import UTC, datetime, timedelta


class Clock:
    def __init__(self) -> None:
        self._ahead = timedelta()

    def now(self) -> datetime:
        return datetime.now(UTC) + self._ahead

    def skip(self, span: timedelta) -> None:
        self._ahead += span

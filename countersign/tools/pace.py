"""Pacing of requests to a server: the intervals between checks, and `Retry-After` waits."""

import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_QUIET_SECONDS = 900.0  # a mistaken header must not keep a server away for a day


class Backoff:
    """Tracks the wait that a server asked for with `Retry-After`. It is kept across sessions."""

    def __init__(self) -> None:
        self._until = 0.0

    @property
    def seconds_left(self) -> float:
        return max(self._until - time.monotonic(), 0)

    def keep_for(self, seconds: float) -> None:
        self._until = max(self._until, time.monotonic() + min(seconds, LONGEST_QUIET_SECONDS))


def retry_after(header: str, now: datetime) -> float | None:
    """The seconds that `Retry-After` asks for, as a number or as a date."""
    try:
        if header.strip().replace(".", "", 1).isdecimal():
            return float(header)
        moment = parsedate_to_datetime(header)
        return max((moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds(), 0)
    except (ValueError, OverflowError):
        return None


def spaced_out(age: float, least: float, most: float) -> float:
    """Return the seconds until the next check of a call or outage that has lasted `age`. Older ones get longer gaps."""
    return min(max(age / 4, least), most)

"""Keeps the `response_url` of each click, which can update the clicked message outside `chat.update`'s rate limit.

They are kept in memory, because the replica that receives a click nearly always posts the resulting update.
"""

import time
from dataclasses import dataclass

LASTS_SECONDS = 29 * 60  # Slack allows 30 minutes
USES = 5
MOST_KEPT = 5000


@dataclass
class _Kept:
    url: str
    ends_at: float
    uses_left: int = USES


class ResponseUrls:
    def __init__(self) -> None:
        self._by_message: dict[tuple[str, str], _Kept] = {}  # the oldest first

    def keep(self, channel: str, ts: str, url: str) -> None:
        self.forget(channel, ts)
        self._by_message[channel, ts] = _Kept(url, time.monotonic() + LASTS_SECONDS)
        if len(self._by_message) > MOST_KEPT:
            self.forget(*next(iter(self._by_message)))

    def use(self, channel: str, ts: str) -> str | None:
        kept = self._by_message.get((channel, ts))
        if not kept or not kept.uses_left or kept.ends_at < time.monotonic():
            return None
        kept.uses_left -= 1
        return kept.url

    def forget(self, channel: str, ts: str) -> None:
        self._by_message.pop((channel, ts), None)

"""Slack's documented rate limits, at their floors. How large a burst Slack allows is not documented."""

import math
import time
from collections import Counter

A_MINUTE = {
    "chat.postMessage": 300,  # "several hundred"
    **dict.fromkeys(("chat.postEphemeral", "conversations.members", "users.info"), 100),
    **dict.fromkeys(("views.open", "views.publish", "views.push", "views.update"), 100),
    **dict.fromkeys(("conversations.list", "usergroups.list", "usergroups.users.list", "users.list"), 20),
    "users.conversations": 20,
    **dict.fromkeys(("files.completeUploadExternal", "files.getUploadURLExternal", "files.info"), 100),
}
USUAL_A_MINUTE = 50
# Slack gives no usable figure for these. apps.connections.open is Tier 1: one a minute, with bursts of unstated size.
UNLIMITED = ("blocks.validate", "auth.test", "apps.connections.open", "response_url")
POSTS_AT_ONCE = 3  # to one channel, which then takes one a second


class RateLimits:
    """Token buckets. A method's holds a minute's worth."""

    def __init__(self) -> None:
        self.are_enforced = False
        self.turned_away: Counter[str] = Counter()
        self._levels: dict[str, tuple[float, float]] = {}  # tokens, and when

    def use_up(self, method_or_channel: str, seconds: float) -> None:
        """As if it had been called so often that it takes no more for that long."""
        self._levels[method_or_channel] = (0, time.monotonic() + seconds)

    def retry_after(self, method: str, channel: str) -> int:
        """0 if the call may go ahead, and then it is counted."""
        if not self.are_enforced or method in UNLIMITED:
            return 0
        a_minute, now = A_MINUTE.get(method, USUAL_A_MINUTE), time.monotonic()
        buckets = {method: (a_minute, a_minute / 60)}
        if method == "chat.postMessage":
            buckets[channel] = (POSTS_AT_ONCE, 1)
        tokens = {}
        for name, (size, a_second) in buckets.items():
            level, then = self._levels.get(name, (size, now))
            tokens[name] = min(size, level + (now - then) * a_second)
        wait = max((1 - tokens[name]) / a_second for name, (_, a_second) in buckets.items())
        if wait > 0:
            self.turned_away[method] += 1
            return math.ceil(wait)
        self._levels |= {name: (left - 1, now) for name, left in tokens.items()}
        return 0

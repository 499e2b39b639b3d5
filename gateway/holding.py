"""How long an MCP caller is held before it is told that its call has not ended."""

import math
import time
from dataclasses import dataclass

from countersign.timings import Timings

LONG_SECONDS = 45.0  # under the 60 s after which several MCP clients give up
NAMING_SECONDS = 0.5  # on top of a hold, for Slack to say who is being asked


@dataclass(frozen=True)
class Hold:
    seconds: float
    started: float
    is_short: bool = False  # the caller may give up within seconds, so even slow lookups must not delay its answer
    may_be_abandoned_after: float = math.inf  # the caller may give up this soon, and leave its connection open

    @classmethod
    def begin(cls, configured: float | None, wants_progress: bool, is_a_wait: bool, timings: Timings) -> "Hold":
        """`configured` is the client's `hold_seconds`, and `is_a_wait` is true of `countersign_wait`."""
        if configured is not None:
            return cls(configured, time.monotonic())
        if wants_progress:
            return cls(LONG_SECONDS, time.monotonic())
        if is_a_wait:
            return cls(LONG_SECONDS, time.monotonic(), may_be_abandoned_after=timings.surely_heard_within)
        return cls(timings.short_hold, time.monotonic(), is_short=True)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        return max(0, self.seconds - self.elapsed)

    @property
    def is_surely_heard(self) -> bool:
        """Whether an answer sent now counts as collected. If not, the same call again still gets that answer."""
        return self.elapsed < self.may_be_abandoned_after

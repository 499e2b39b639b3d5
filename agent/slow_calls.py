"""Counts this process's model calls that are taking too long, for `/readyz`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_started: list[float] = []


@contextmanager
def waiting_for_the_model() -> Iterator[None]:
    _started.append(now := time.monotonic())
    try:
        yield
    finally:
        _started.remove(now)


def slow_model_calls(slow_after: float) -> int:
    return sum(time.monotonic() - started >= slow_after for started in _started)

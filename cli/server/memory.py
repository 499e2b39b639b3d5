"""Gives freed memory back to the system, with glibc's `malloc_trim`.

It is kept because a replica otherwise stays large. In `bench.limits "20 MB"`, one of 217 MB peaks at 278 MB; ten
seconds later it has 221 MB with this module, and 260 MB without it.
"""

import asyncio
import ctypes
import gc
import mmap
import sys
from pathlib import Path

LOOK_EVERY = 2  # seconds
GROWTH_WORTH_A_TRIM = 1_000_000  # bytes
GROWTH_WORTH_A_COLLECTION = 30_000_000

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
_STATM = Path("/proc/self/statm")


class Memory:
    def __init__(self) -> None:
        self._size_when_collected = self._size_when_trimmed = _size()
        self._looks_since_growth = 0

    async def give_back(self) -> None:
        """Trim the heap if the process has grown, and again 1, 2, 4, 8… calls later, as it may have been in use."""
        if not _trim:
            return
        has_grown = _size() > self._size_when_trimmed + GROWTH_WORTH_A_TRIM
        self._looks_since_growth = 0 if has_grown else self._looks_since_growth + 1
        if self._looks_since_growth.bit_count() > 1:
            return
        # The garbage collector is triggered by object counts, so a cycle that holds one huge text could stay for hours.
        if collects := _size() > self._size_when_collected + GROWTH_WORTH_A_COLLECTION:
            gc.collect()
        await asyncio.to_thread(_trim, ctypes.c_size_t(0))
        self._size_when_trimmed = size = _size()
        self._size_when_collected = size if collects else min(self._size_when_collected, size)


def _size() -> int:
    return int(_STATM.read_bytes().split()[1]) * mmap.PAGESIZE if _STATM.exists() else 0

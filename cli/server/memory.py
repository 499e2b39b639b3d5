"""Gives freed memory back to the system. glibc would keep the process as large as it was at its worst."""

import asyncio
import ctypes
import gc
import mmap
import sys
from pathlib import Path

GIVE_BACK_EVERY = 2  # seconds
GROWTH_WORTH_A_COLLECTION = 30_000_000  # bytes

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
_STATM = Path("/proc/self/statm")


class Memory:
    def __init__(self) -> None:
        self._size_when_tidy = _size()

    async def give_back(self) -> None:
        """The collector goes by the number of objects, so a cycle that holds one huge text can stay for hours."""
        if not _trim:
            return
        if has_grown := _size() > self._size_when_tidy + GROWTH_WORTH_A_COLLECTION:
            gc.collect()
        await asyncio.to_thread(_trim, ctypes.c_size_t(0))
        self._size_when_tidy = _size() if has_grown else min(self._size_when_tidy, _size())


def _size() -> int:
    return int(_STATM.read_bytes().split()[1]) * mmap.PAGESIZE if _STATM.exists() else 0

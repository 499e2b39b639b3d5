"""Gives freed memory back to the system. glibc would keep the process as large as it was at its worst."""

import asyncio
import ctypes
import sys

GIVE_BACK_EVERY = 2  # seconds

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


async def give_back() -> None:
    if _trim:
        await asyncio.to_thread(_trim, ctypes.c_size_t(0))

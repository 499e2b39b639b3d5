"""Has a child process read a document, so that no file can stall a replica, fill its memory or crash it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from agent.documents.document import Document, Format, Unreadable

CPU_SECONDS = 10
WALL_SECONDS = 60
_waiting_threads = ThreadPoolExecutor(2, "documents")  # also limits how many child processes run at once


async def read_document(format: Format, data: bytes, room: int) -> Document:
    """Extract a document's text in a child process.

    Raises `Unreadable` on failure, or if it exceeds `room` characters.
    """
    return await asyncio.get_running_loop().run_in_executor(_waiting_threads, _read_in_a_child, format, data, room)


def _read_in_a_child(format: Format, data: bytes, room: int) -> Document:
    command = [sys.executable, "-P", "-m", "agent.documents.worker", format, str(room), str(CPU_SECONDS)]
    # It gets none of the replica's secrets. openpyxl may load NumPy, whose threads would use up the memory limit.
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    environment |= {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
    try:
        child = subprocess.run(
            command, input=data, capture_output=True, env=environment, timeout=WALL_SECONDS, start_new_session=True
        )
    except subprocess.TimeoutExpired:
        raise Unreadable("too_heavy") from None
    if child.returncode:
        raise Unreadable("too_heavy" if -child.returncode in (signal.SIGKILL, signal.SIGXCPU) else "broken")
    if "fault" in (answer := json.loads(child.stdout)):
        raise Unreadable(answer["fault"])
    return Document(**answer)

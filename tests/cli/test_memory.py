import platform
import subprocess
import sys

import pytest

# In a process of its own, where nothing else allocates. Every hundredth block stays, so the heap cannot just shrink.
PROGRAM = """
import asyncio, psutil
from cli.server.memory import Memory

memory = Memory()
blocks = [b"x" * (50_000 + number % 2) for number in range(2000)][::100]
before = psutil.Process().memory_info().rss
asyncio.run(memory.give_back())
print(before - psutil.Process().memory_info().rss)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has malloc_trim")
def test_freed_memory_goes_back_to_the_system():
    assert int(subprocess.check_output([sys.executable, "-c", PROGRAM])) > 80_000_000

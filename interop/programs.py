"""The programs that npm installed, run with none of the user's settings or keys."""

import asyncio
import json
import os
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

MODULES = Path(__file__).with_name("node_modules")


def version_of(package):
    return json.loads((MODULES / package / "package.json").read_text(encoding="utf-8"))["version"]


@asynccontextmanager
async def started(command, home, folder, variables=None):
    """Its output goes to `output.log` in its home. Leaving the block ends it, and all that it started."""
    path = f"{MODULES / '.bin'}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": str(home), "NO_COLOR": "1", **(variables or {})}
    with (home / "output.log").open("ab") as log:
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=folder,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    finally:
        if process.returncode is None:
            with suppress(psutil.NoSuchProcess):
                root = psutil.Process(process.pid)
                end(root, *root.children(recursive=True))
            await process.wait()


def end(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()

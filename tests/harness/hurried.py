"""`countersign` with less waiting. Three variables, which the product knows nothing of, say how.

HURRIED_TIMINGS is JSON with the fields of `Timings` to change, such as {"slack_timeout": 2}.
HURRIED_CONSTANTS is JSON with limits on size to change, such as {"escalation.sweep.BATCH": 2}.
HURRIED_CLOCK names a file, whose size is the number of seconds by which the monotonic clock is ahead.
"""

import asyncio
import json
import os
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import uvloop

from cli.main import app


def set_constants(constants):
    for path, value in constants.items():
        module, _, name = path.rpartition(".")
        assert hasattr(import_module(module), name), f"{path} has moved"
        setattr(import_module(module), name, value)


def set_timings(changes):
    from cli.commands import run
    from countersign.timings import Timings

    run.run = partial(run.run, timings=Timings(**changes))


def follow_clock(file):
    real = time.monotonic

    def ahead():
        return real() + file.stat().st_size

    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("monotonic") is real:
            module.monotonic = ahead
    uvloop.run = asyncio.run  # uvloop reads the clock in C


def main():
    set_constants(json.loads(os.environ.get("HURRIED_CONSTANTS", "{}")))
    if changes := json.loads(os.environ.get("HURRIED_TIMINGS", "{}")):
        set_timings(changes)
    if clock := os.environ.get("HURRIED_CLOCK"):
        follow_clock(Path(clock))
    app()


if __name__ == "__main__":
    main()

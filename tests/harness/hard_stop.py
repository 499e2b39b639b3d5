"""Ends the process of a test that is still running well past its timeout.

pytest-timeout raises once, wherever the test happens to be. asyncio only logs an error from a callback, Hypothesis
takes it for a failing example and replays that, and the teardown of a failed test has no timer at all.
"""

import atexit
import faulthandler
import os
import sys
import threading
from contextlib import suppress

import psutil
import pytest
from pytest_timeout import is_debugging

TIMEOUTS_ALLOWED = 1.25  # the quarter is for a test that did fail to tear down
SECONDS_TO_CLEAN_UP = 10

STDERR = pytest.StashKey[int]()
TIMER = pytest.StashKey[threading.Timer]()


def pytest_configure(config):
    config.stash[STDERR] = os.dup(sys.__stderr__.fileno())  # while it is not captured


@pytest.hookimpl(tryfirst=True)
def pytest_timeout_set_timer(item, settings):
    item.stash[TIMER] = timer = threading.Timer(settings.timeout * TIMEOUTS_ALLOWED, stop, [item])
    timer.daemon = True
    timer.start()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    try:
        return (yield)
    finally:
        if TIMER in item.stash:
            item.stash[TIMER].cancel()


def stop(item):
    if is_debugging():
        return
    stderr = item.config.stash[STDERR]
    try:
        os.write(stderr, f"\n{item.nodeid} hangs past its timeout, so the run ends here.\n".encode())
        faulthandler.dump_traceback(stderr)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        # Postgres is nobody's child. Its library stops it at exit.
        cleaning = threading.Thread(target=atexit._run_exitfuncs, daemon=True)
        cleaning.start()
        cleaning.join(SECONDS_TO_CLEAN_UP)
    finally:
        os._exit(1)

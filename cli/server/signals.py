"""Signal handling, for a graceful shutdown."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager


def stop_as_on_ctrl_c() -> None:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that clean-up runs.

    The embedded Postgres runs detached, so a closed terminal or a kill during the start would leave it running.
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's background job starts with it ignored
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


@contextmanager
def stop_signal() -> Iterator[asyncio.Event]:
    """An event that Ctrl-C or SIGTERM sets. Once the block is left, Ctrl-C acts as usual again.

    A further SIGTERM does nothing. One that is sent to a process group comes twice: directly, and passed on by
    a parent such as `uv run`. It would end the calls that the first had left time to finish.
    """
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    try:
        yield stop
    finally:
        loop.remove_signal_handler(signal.SIGINT)

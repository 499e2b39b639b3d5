"""The signals that ask a command to stop."""

import signal
from collections.abc import Callable


def on_stop(handler: Callable[[int], None]) -> None:
    """Those that are ignored, as under `nohup`, stay so."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _: handler(received))

"""The child process of `patterns.py`. It runs `re` under a CPU timer, whose signal ends it."""

import pickle
import re
import signal
import sys
import time
from functools import lru_cache

_compiled = lru_cache(maxsize=8192)(re.compile)


def _answer(method: str, pattern: str, text: str, seconds: float) -> list[tuple[object, ...]]:
    compiled = _compiled(pattern)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    if method == "compile":
        return []
    matches = compiled.finditer(text) if method == "finditer" else [getattr(compiled, method)(text)]
    return [(*match.span(), match.groups()) for match in matches if match]


def _serve() -> None:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # it may have been inherited as ignored, or as blocked
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    while True:
        method, pattern, text, seconds_to_compile, seconds_to_match = pickle.load(sys.stdin.buffer)
        started = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, seconds_to_compile)
        answer: object
        try:
            answer = _answer(method, pattern, text, seconds_to_match)
        except Exception as error:
            answer = error
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(pickle.dumps((answer, time.thread_time() - started)))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()  # until the parent closes the pipe, or dies

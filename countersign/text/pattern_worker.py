"""The child process of `patterns.py`. It runs patterns under a CPU timer, whose signal ends it."""

import pickle
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

_compiled = lru_cache(maxsize=8192)(re.compile)
_ESCAPE = re.compile(r"(?P<kind>\\[dsw]|\\p\{[^}]*\})-|\\(?P<mark>[ -/:-@\[-`{-~])|\\.", re.IGNORECASE | re.ASCII)


@lru_cache(maxsize=8192)
def _schema_search(pattern: str) -> Callable[[str], object]:
    """Return a search function for a JSON Schema pattern, read as ECMAScript.

    It falls back to `re`, since a server written in Python may list a pattern that only `re` reads, such as `(?i)a`.
    """
    from regress import Regex, RegressError

    try:
        find = Regex(_ESCAPE.sub(_strictly_spelt, pattern), "u").find
    except (RegressError, UnicodeError):
        try:
            return _compiled(pattern).search
        except re.error:
            if not re.search(r"\\[pPAzZ]", pattern):  # without the `u` flag, these would pass for plain letters
                with suppress(RegressError, UnicodeError):
                    return Regex(pattern).find
            raise
    # In Python, `\w` also matches Hangul. If we refused text that such a server accepts, the call could never be made.
    if "\\w" in pattern.lower():
        with suppress(re.error):
            search = _compiled(pattern).search
            return lambda text: find(text) or (not text.isascii() and search(text))
    return find


def _strictly_spelt(escape: re.Match[str]) -> str:
    """Rewrite a loose escape, such as `\\_` or `[\\w-.]`, in a form that ECMAScript's `u` flag accepts.

    These are common and unambiguous, and the flag is needed for `\\p`.
    """
    if escape["kind"]:
        return rf"{escape['kind']}\x2d"
    return rf"\x{ord(escape['mark']):02x}" if escape["mark"] else escape[0]


def _answer(dialect: str, method: str, pattern: str, text: str, seconds: float) -> list[tuple[object, ...]]:
    (_schema_search if dialect == "schema" else _compiled)(pattern)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    if method == "compile":
        return []
    if dialect == "schema":  # which asks only whether the text fits
        return [(0, len(text), ())] if _schema_search(pattern)(text) else []
    compiled = _compiled(pattern)
    matches = compiled.finditer(text) if method == "finditer" else [getattr(compiled, method)(text)]
    return [(*match.span(), match.groups()) for match in matches if match]


def _serve() -> None:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # it may have been inherited as ignored, or as blocked
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    while True:
        dialect, method, pattern, text, seconds_to_compile, seconds_to_match = pickle.load(sys.stdin.buffer)
        started = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, seconds_to_compile)
        answer: object
        try:
            answer = _answer(dialect, method, pattern, text, seconds_to_match)
        except Exception as error:
            answer = error
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(pickle.dumps((answer, time.thread_time() - started)))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    _serve()  # until the parent closes the pipe, or dies

"""Runs user-written regular expressions with the semantics of `re`, under a limit on CPU time.

They run in a child process, which the kernel ends when the time is up. No other way both keeps their meaning and stops
them: other engines read `\\w` and `{id}` differently, and `re` can ignore a signal for many seconds. The limit is on
CPU time, not elapsed time, so a busy machine causes no timeouts.
"""

import asyncio
import atexit
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

import regress

from countersign.text.i18n import message

MATCH_SECONDS = 0.25
TOTAL_SECONDS = 1.0
_LIBRARIES = Path(regress.__file__).parents[1]  # the child starts faster without `site`, so it is told where they are

error = re.error

P = ParamSpec("P")
T = TypeVar("T")


class Unfinished(Exception):
    """A pattern did not finish, so its result is unknown. The message says why, and quotes neither pattern nor text."""


@dataclass
class TimeBudget:
    """The CPU time that is left for all the patterns of one piece of work, such as a verdict."""

    seconds: float = TOTAL_SECONDS


_budget: ContextVar[TimeBudget | None] = ContextVar("pattern_budget", default=None)


@contextmanager
def one_budget(budget: TimeBudget | None = None) -> Iterator[None]:
    """Make the patterns in a block share a budget: that of an outer block, if there is one. Never await inside."""
    token = _budget.set(_budget.get() or budget or TimeBudget())
    try:
        yield
    finally:
        _budget.reset(token)


class _WouldBlock(BaseException):
    """Raised when code on the event loop reaches a pattern. It is not an `Exception`, so only `off_loop` catches it."""


_must_not_block: ContextVar[bool] = ContextVar("must_not_block", default=False)
# A separate pool, so that slow patterns cannot starve asyncio's default one, which also resolves host names.
_threads = ThreadPoolExecutor(4, thread_name_prefix="patterns")


async def off_loop(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a function that may match patterns, without stalling the event loop.

    It is called in place, so work with no pattern costs nothing extra. If it reaches a pattern, it is abandoned and
    called again in a thread. So it must change nothing that outlives it.
    """
    token = _must_not_block.set(True)
    try:
        return work(*args, **kwargs)
    except _WouldBlock:
        pass
    finally:
        _must_not_block.reset(token)
    return await asyncio.get_running_loop().run_in_executor(
        _threads, copy_context().run, partial(work, *args, **kwargs)
    )


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    captured: tuple[str | None, ...]


@dataclass(frozen=True)
class Pattern:
    """A regular expression that runs under the time limit. Each method may raise `Unfinished`."""

    source: str

    def match(self, text: str) -> Match | None:
        return next(iter(run("match", self.source, text)), None)

    def search(self, text: str) -> Match | None:
        return next(iter(run("search", self.source, text)), None)

    def find_all(self, text: str) -> list[Match]:
        return run("finditer", self.source, text)


def compile(pattern: str) -> Pattern:
    """Compile a pattern, or raise `error` or `Unfinished`. This is time-limited too, as a call may supply the
    pattern.
    """
    run("compile", pattern, "")
    return Pattern(pattern)


def search(pattern: str, text: str) -> Match | None:
    return Pattern(pattern).search(text)


def run(method: str, pattern: str, text: str, dialect: Literal["re", "schema"] = "re") -> list[Match]:
    """Compile or match a pattern in the child process, and charge the time to the current budget."""
    if _must_not_block.get():
        raise _WouldBlock
    budget, started = _budget.get() or TimeBudget(), time.thread_time()
    if budget.seconds <= 0:
        raise Unfinished(message("the time for patterns was used up"))
    limit = budget.seconds if method == "compile" else min(MATCH_SECONDS, budget.seconds)
    try:
        answer, seconds = _worker_for_this_thread().ask(
            (dialect, method, str(pattern), str(text), budget.seconds, limit)
        )
    except Unfinished:
        budget.seconds -= limit
        raise
    budget.seconds -= seconds + time.thread_time() - started
    if isinstance(answer, Exception):
        raise answer
    return [Match(*found) for found in answer]


class _Worker:
    """The child process. It starts when it is first needed, and again after it has ended."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()
        self._is_busy = False

    def ask(self, question: tuple[object, ...]) -> tuple[Any, float]:
        """Return what `re` returned or raised, and the CPU seconds that it took."""
        with self._lock:
            if self._is_busy:  # a finalizer has logged in the middle of a question, and logs are masked
                raise Unfinished(message("another pattern was being matched"))
            try:
                self._is_busy = True
                return self._ask_or_restart(question)
            finally:
                self._is_busy = False

    def stop(self) -> int | None:
        """End the process, and return its exit code."""
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        with suppress(OSError):
            process.communicate()
        return process.wait()

    def _ask_or_restart(self, question: tuple[object, ...]) -> tuple[Any, float]:
        for _ in range(2):  # something else may have killed it while it was idle
            try:
                return self._exchange(question)
            except (OSError, EOFError, pickle.UnpicklingError):
                if self.stop() == -signal.SIGPROF:
                    raise Unfinished(message("a pattern ran out of time")) from None
            except BaseException:  # as on Ctrl-C. Its answer must not be taken for that of the next question
                self.stop()
                raise
        raise Unfinished(message("the process that matches patterns does not start"))

    def _exchange(self, question: tuple[object, ...]) -> tuple[Any, float]:
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("pattern_worker.py"), _LIBRARIES],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # out of reach of Ctrl-C, since a graceful shutdown still judges calls
        )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(pickle.dumps(question))
        self._process.stdin.flush()
        answer, seconds = pickle.load(self._process.stdout)
        return answer, seconds


def _worker_for_this_thread() -> _Worker:
    """Return the worker to use. The event loop has its own, so masking a log line never waits for a thread's match."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return _worker
    return _loop_worker


_worker, _loop_worker = _Worker(), _Worker()
atexit.register(_worker.stop)
atexit.register(_loop_worker.stop)

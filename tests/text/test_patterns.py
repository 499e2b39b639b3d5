"""Patterns that others wrote mean what `re` says, and cannot hold the process."""

import asyncio
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from countersign.text import patterns

NESTED = r"^(\w+\s?)+$"
SENTENCE = "Please refund this order because the parcel arrived late and the lamp was broken!"


@pytest.mark.filterwarnings("ignore:Possible nested set")
@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("[[:alpha:]]+$", "abc"),
        ("a{e}", "zzz"),
        ("/users/{id}", "GET /users/{id}"),
        (r"^\w+$", "m²"),
        (r"^\w+$", "cafe\u0301"),
        (r"(?i)(서울|busan)(x)?", "to BUSAN or 서울"),
        (r"(?<=a)(.)\1", "a\ud800\ud800"),
        ("x*", "axb"),
    ],
    ids=ascii,
)
def test_a_pattern_means_what_re_says(pattern, text):
    def as_ours(match):
        return match and patterns.Match(*match.span(), match.groups())

    ours = patterns.compile(pattern)
    assert ours.match(text) == as_ours(re.match(pattern, text))
    assert ours.search(text) == as_ours(re.search(pattern, text))
    assert ours.find_all(text) == [as_ours(match) for match in re.finditer(pattern, text)]


def test_a_faulty_pattern_raises_as_in_re():
    with pytest.raises(re.error, match="unterminated"):
        patterns.compile("(a")


@pytest.mark.parametrize(
    ("pattern", "text"),
    [(NESTED, SENTENCE), (r"\w+x", "a" * 2_000_000), ("(?i)" + r"[\x00-\uffff]" * 20_000, "")],
    ids=["exponential", "quadratic", "slow to compile"],
)
def test_a_slow_pattern_is_stopped_in_any_thread_and_the_next_one_works(pattern, text):
    with ThreadPoolExecutor() as threads, pytest.raises(patterns.Unfinished, match="ran out of time"):
        threads.submit(patterns.search, pattern, text).result()
    assert patterns.search("b", "abc").start == 1


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as threads:
        starts = threads.map(lambda count: patterns.search("b", "a" * count + "b").start, range(500))
    assert list(starts) == list(range(500))


def test_waiting_for_the_processor_costs_no_time():
    patterns.compile("b")
    child = patterns._worker._process.pid
    os.kill(child, signal.SIGSTOP)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(patterns.search, "b", "abc")
        with pytest.raises(TimeoutError):
            answer.result(patterns.TOTAL_SECONDS + 0.1)
        os.kill(child, signal.SIGCONT)
        assert answer.result().start == 1


def test_a_child_that_was_killed_is_replaced():
    patterns.compile("b")
    patterns._worker._process.kill()
    assert patterns.search("b", "abc").start == 1


def test_a_child_that_cannot_start_gives_no_answer(monkeypatch, tmp_path):
    patterns._worker.stop()
    monkeypatch.setattr("sys.executable", str(tmp_path / "missing"))
    with pytest.raises(patterns.Unfinished, match="does not start"):
        patterns.search("b", "abc")


async def test_work_leaves_the_event_loop_only_if_it_has_a_pattern():
    here = threading.current_thread()
    assert await patterns.off_loop(threading.current_thread) is here
    assert await patterns.off_loop(lambda: patterns.search("b", "abc") and threading.current_thread()) is not here


async def test_the_event_loop_goes_on_during_a_slow_match():
    slow = asyncio.create_task(patterns.off_loop(patterns.search, NESTED, SENTENCE))
    await asyncio.sleep(0)
    assert patterns.search("b", "abc").start == 1 and not slow.done()
    with pytest.raises(patterns.Unfinished):
        await slow

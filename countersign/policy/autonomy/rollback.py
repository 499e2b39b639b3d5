"""The tests that cost a tool its mode. A history says whether people found each call right, the newest first."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import accumulate
from math import log

from countersign.policy.autonomy.confidence import wilson_lower_bound

ROLLBACK_WINDOW = 30  # a supervised tool is judged on no fewer decisions than this
CUSUM_LIMIT = 7  # an error weighs up to 2.3, so it takes four: sooner or later a 99% tool makes three close together
# So many spot checks, each ungraded for so long. A quiet tool's graders get a weekend, and a busy one's a night.
PATIENCE = ((5, timedelta(days=3)), (20, timedelta(days=1)))


def bad_stretch(history: Sequence[bool], rollback_rate: float) -> Sequence[bool]:
    """The latest calls, if they show that the tool has gone bad. Otherwise none.

    This is a CUSUM test, of erring at twice the rate against a fifth of it. It looks for the stretch that speaks most
    for the first, so a long good record cannot hide a bad day.
    """
    if not rollback_rate:
        recent = history[:ROLLBACK_WINDOW]
        return () if all(recent) else recent[: recent.index(False) + 1]
    bad, good = min(2 * rollback_rate, 0.99), rollback_rate / 5
    if_wrong, if_right = log(bad / good), log((1 - bad) / (1 - good))
    weights = list(accumulate((if_right if was_right else if_wrong for was_right in history), initial=0.0))
    heaviest = max(weights)
    return history[: weights.index(heaviest)] if heaviest >= CUSUM_LIMIT else ()


def surely_errs_too_often(history: Sequence[bool], rollback_rate: float) -> bool:
    """For a supervised tool. People catch its errors, so it keeps the benefit of the doubt."""
    return len(history) >= ROLLBACK_WINDOW and wilson_lower_bound(history.count(False), len(history)) > rollback_rate


def is_unwatched(ungraded: Sequence[timedelta]) -> bool:
    """`ungraded` is how long each spot check has waited."""
    return any(sum(wait >= too_long for wait in ungraded) >= too_many for too_many, too_long in PATIENCE)

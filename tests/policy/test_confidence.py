import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countersign.policy.autonomy.confidence import Opinion, assess, wilson_lower_bound
from countersign.policy.model.tools import Weights

seeded = settings(derandomize=True, max_examples=60, deadline=None)


def opinion(fit=1, clarity=1):
    return Opinion(llm_self_assessment=fit, input_clarity=clarity, summary="A refund.")


@pytest.mark.parametrize(("right", "total", "bound"), [(0, 0, 0), (0, 9, 0), (10, 10, 0.722), (90, 100, 0.826)])
def test_wilson_lower_bound(right, total, bound):
    assert wilson_lower_bound(right, total) == pytest.approx(bound, abs=0.001)


def test_the_score_is_the_rounded_weighted_mean():
    confidence = assess(opinion(0.8, 0.6), 0.5, [True] * 10, Weights())
    assert (confidence.score, confidence.summary) == (0.657, "A refund.")


@pytest.mark.parametrize("missing", [None, opinion(float("nan")), opinion(1, float("inf"))])
def test_a_missing_signal_gives_no_score(missing):
    confidence = assess(missing, 1, [True] * 50, Weights())
    assert (confidence.score, confidence.score_for_triggers) == (None, None)


def test_no_judge_is_needed_when_its_weights_are_zero():
    assert assess(None, 1, [], Weights(llm_self_assessment=0, input_clarity=0)).score == 0.5


def test_a_judge_off_the_scale_cannot_outvote_the_other_signals():
    assert assess(opinion(85, 90), 0, [], Weights()).score == 0.4


@pytest.mark.parametrize(("decisions", "score"), [(0, 1), (19, 1), (20, 0.7)])
def test_triggers_ignore_a_short_history(decisions, score):
    assert assess(opinion(), 1, [False] * decisions, Weights()).score_for_triggers == score


@seeded
@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(0, 1), st.lists(st.booleans()))
def test_the_score_is_a_share_that_an_error_never_raises(fit, clarity, relevance, history):
    before, after = (assess(opinion(fit, clarity), relevance, h, Weights()).score for h in (history, [False, *history]))
    assert 0 <= after <= before <= 1

"""The confidence score: a weighted mean of four signals that a call is what its requester wants."""

from collections.abc import Mapping, Sequence
from math import isfinite, sqrt

from pydantic import BaseModel

from countersign.policy.model.tools import Weights

Z = 1.96  # the lower end of a 95% interval
ENOUGH_DECISIONS = 20


class Opinion(BaseModel):
    """The judge model's two signals."""

    llm_self_assessment: float
    input_clarity: float
    summary: str


class Confidence(BaseModel):
    signals: dict[str, float | None]
    score: float | None  # None when a signal is missing
    score_for_triggers: float | None  # without the history while it is short, so that being new escalates nothing
    summary: str = ""


def assess(opinion: Opinion | None, relevance: float, history: Sequence[bool], weights: Weights) -> Confidence:
    signals = {
        "llm_self_assessment": _on_scale(opinion.llm_self_assessment) if opinion else None,
        "retrieval_relevance": relevance,
        "historical_accuracy": wilson_lower_bound(sum(history), len(history)),
        "input_clarity": _on_scale(opinion.input_clarity) if opinion else None,
    }
    shares = weights.model_dump()
    score = weighted_mean(signals, shares)
    early = weighted_mean(signals, shares | {"historical_accuracy": 0})
    return Confidence(
        signals=signals,
        score=score,
        score_for_triggers=score if len(history) >= ENOUGH_DECISIONS else early,
        summary=opinion.summary if opinion else "",
    )


def _on_scale(signal: float) -> float | None:
    """A signal clamped to 0-1, so that a judge that answers 85 for 0.85 cannot outvote the other signals."""
    return min(max(signal, 0), 1) if isfinite(signal) else None


def weighted_mean(signals: Mapping[str, float | None], weights: Mapping[str, float]) -> float | None:
    """The mean of the signals by their weights, or None if one that counts is missing."""
    total = 0.0
    for name, weight in weights.items():
        if weight:
            if (signal := signals[name]) is None:
                return None
            total += weight * signal
    return round(min(max(total / whole, 0), 1), 3) if (whole := sum(weights.values())) else None


def wilson_lower_bound(right: int, total: int) -> float:
    """Return the lower bound of the Wilson score interval, a cautious estimate of accuracy. 10 of 10 gives 0.72."""
    if not right:
        return 0.0
    share = right / total
    margin = Z * sqrt(share * (1 - share) / total + Z**2 / (4 * total**2))
    return (share + Z**2 / (2 * total) - margin) / (1 + Z**2 / total)

"""Autonomy modes: how each routes a call, and when a tool's track record promotes or demotes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

from countersign.policy.autonomy.confidence import ENOUGH_DECISIONS, wilson_lower_bound
from countersign.policy.model.tools import MODES, Autonomy, Mode
from countersign.policy.verdict import Verdict

RECENT_CALLS = 500  # accuracy is taken over this many decisions and grades: with 200, a lucky streak proves too much
ROLLBACK_WINDOW = 30  # and errors on this many, so that a long good record cannot hide a bad day
NEEDS_ACCURACY: dict[Mode, float] = {"shadow": 0, "supervised": 0, "confidence_gated": 0.90, "autonomous": 0.95}


@dataclass(frozen=True)
class Thresholds:
    """A mode's limits: the confidence to run unreviewed, the share to spot-check, and the error rate that demotes."""

    threshold: float | None
    sample_rate: float
    rollback_rate: float | None


_USUAL: dict[Mode, Thresholds] = {
    "shadow": Thresholds(None, 1, None),
    "supervised": Thresholds(None, 1, 0.15),
    "confidence_gated": Thresholds(0.90, 0.20, 0.10),
    "autonomous": Thresholds(0.70, 0.05, 0.05),
}


def thresholds_for(autonomy: Autonomy, mode: Mode) -> Thresholds:
    """A mode's thresholds. A tool's own figures replace the usual ones, in the modes that have such a figure."""
    usual, threshold, rate = _USUAL[mode], autonomy.auto_approve_threshold, autonomy.sample_review_rate
    rollback = autonomy.rollback_error_rate
    return Thresholds(
        usual.threshold if usual.threshold is None or threshold is None else threshold,
        usual.sample_rate if usual.threshold is None or rate is None else rate,
        usual.rollback_rate if usual.rollback_rate is None or rollback is None else rollback,
    )


@dataclass(frozen=True)
class Routing:
    outcome: Literal["run", "notify", "review", "deny", "shadow"]
    reason: Literal["policy", "shadow", "supervised", "no_confidence", "low_confidence", "middle_band", "confident"]


def route(verdict: Verdict, autonomy: Autonomy, mode: Mode, score: float | None) -> Routing:
    """What a mode makes of a verdict. Only `conditional` gates that were evaluated are ever waived."""
    if verdict.outcome == "deny":
        return Routing("deny", "policy")
    if mode == "shadow":
        return Routing("shadow", "shadow")
    if any(finding.error or finding.gate.gate_type == "mandatory" for finding in verdict.deciding):
        return Routing("review", "policy")
    threshold = thresholds_for(autonomy, mode).threshold
    if threshold is None:
        return Routing("review", "supervised")
    if score is None:
        return Routing("review", "no_confidence")
    if score >= threshold:
        return Routing("notify" if verdict.advisories else "run", "confident")
    if autonomy.advisory_threshold is not None and score >= autonomy.advisory_threshold:
        return Routing("notify", "middle_band")
    return Routing("review", "low_confidence")


def is_sampled(key: str, rate: float) -> bool:
    """Whether a call is spot-checked. It hashes the call's key, so that a replayed turn gets the same answer."""
    return int.from_bytes(sha256(key.encode()).digest()[:6]) / 2**48 < rate


@dataclass(frozen=True)
class TrackRecord:
    """A tool's mode, people's recent decisions on its calls, and the agent that they were made under."""

    mode: Mode
    start_mode: Mode
    fingerprint: str  # of the model, the system prompt and the tool's schema
    history: Sequence[bool] = ()  # whether people found each call right, the newest first
    in_mode: int = 0  # how many of those were made in this mode
    since_asked: int = 0  # and how many since it entered the mode, or an admin last declined a promotion

    @property
    def accuracy(self) -> float:
        return wilson_lower_bound(sum(self.history), len(self.history))


@dataclass(frozen=True)
class ModeChange:
    """A promotion, demotion or reset of a tool's mode, with its reason."""

    reason: Literal["mode_changed", "agent_changed", "max_mode", "errors", "earned"]
    to: Mode
    errors: int = 0
    out_of: int = 0

    @property
    def forgets_history(self) -> bool:
        return self.reason in ("mode_changed", "agent_changed")


def next_mode_change(autonomy: Autonomy, standing: TrackRecord, fingerprint: str) -> ModeChange | None:
    """The change of mode that is due, if any. A promotion (`earned`) waits for an admin; any other applies at once."""
    record = standing  # the parameter has its released name
    rank = MODES.index(record.mode)
    if autonomy.mode != record.start_mode:
        return ModeChange("mode_changed", autonomy.mode)
    if fingerprint != record.fingerprint:
        return ModeChange("agent_changed", min(record.mode, autonomy.mode, key=MODES.index))
    if rank > MODES.index(autonomy.max_mode):
        return ModeChange("max_mode", autonomy.max_mode)

    window = record.history[: min(record.in_mode, ROLLBACK_WINDOW)]
    errors, thresholds = len(window) - sum(window), thresholds_for(autonomy, record.mode)
    # Where calls run unreviewed, a short record counts as 20, so that early errors need not wait for more.
    can_tell = thresholds.threshold is not None or len(window) >= ENOUGH_DECISIONS
    # A lone error counts against the whole window: one 99% tool in five makes one in its first 20 calls.
    error_rate = errors / (ROLLBACK_WINDOW if errors == 1 else max(len(window), ENOUGH_DECISIONS))
    if errors and can_tell and thresholds.rollback_rate is not None and error_rate >= thresholds.rollback_rate:
        return ModeChange("errors", MODES[rank - 1], errors, len(window))

    if rank < MODES.index(autonomy.max_mode) and record.since_asked >= ENOUGH_DECISIONS:
        higher = MODES[rank + 1]
        if record.accuracy >= NEEDS_ACCURACY[higher]:
            return ModeChange("earned", higher, len(record.history) - sum(record.history), len(record.history))
    return None

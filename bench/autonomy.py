"""A seeded simulation of tools earning and losing autonomy, through the real rules. Every call in it is made up.

Usage: python -m bench.autonomy. docs/measurements.md states the model and the results.
"""

from dataclasses import dataclass, field, replace
from random import Random
from statistics import mean, quantiles

from countersign.policy.autonomy.confidence import Opinion, assess
from countersign.policy.autonomy.modes import (
    RECENT_CALLS,
    TrackRecord,
    is_sampled,
    next_mode_change,
    route,
    thresholds_for,
)
from countersign.policy.model.tools import MODES, Autonomy, Mode
from countersign.policy.verdict import Verdict

CALLS = 1000
RUNS = 100
RUNS_FOR_RARE_EVENTS = 500
AUTONOMY = Autonomy()
UNGATED = Verdict("run")


@dataclass
class Tool:
    dice: Random
    signals_tell: bool  # whether a bad call looks any worse than a good one
    standing: TrackRecord = field(default_factory=lambda: TrackRecord("supervised", "supervised", "agent"))
    calls: int = 0
    reviews: int = 0
    grades: int = 0
    bad_calls_run: int = 0
    rollbacks: int = 0
    reached: dict[Mode, int] = field(default_factory=dict)

    def call(self, accuracy: float) -> None:
        self.calls += 1
        is_good = self.dice.random() < accuracy
        mode = self.standing.mode
        terms = thresholds_for(AUTONOMY, mode)
        score = None if terms.threshold is None else self._confidence(is_good)
        outcome = route(UNGATED, AUTONOMY, mode, score).outcome
        if outcome == "review":
            self.reviews += 1
            self._learn(is_good)
            return
        self.bad_calls_run += outcome != "shadow" and not is_good
        if is_sampled(str(self.dice.random()), terms.sample_rate):
            self.grades += 1
            self._learn(is_good)

    def _confidence(self, is_good: bool) -> float | None:
        looks_bad = self.signals_tell and not is_good
        lowest, chance_found = (0.4, 0.6) if looks_bad else (0.85, 0.97)
        opinion = Opinion(
            llm_self_assessment=self.dice.uniform(lowest, 1), input_clarity=self.dice.uniform(lowest, 1), summary=""
        )
        relevance = sum(self.dice.random() < chance_found for _ in range(3)) / 3
        return assess(opinion, relevance, self.standing.history, AUTONOMY.weights).score

    def _learn(self, is_good: bool) -> None:
        old = self.standing
        history = [is_good, *old.history[: RECENT_CALLS - 1]]
        self.standing = replace(old, history=history, in_mode=old.in_mode + 1, since_asked=old.since_asked + 1)
        if move := next_mode_change(AUTONOMY, self.standing, old.fingerprint):
            self.standing = replace(self.standing, mode=move.to, in_mode=0, since_asked=0)
            self.rollbacks += move.reason == "errors"
            self.reached.setdefault(move.to, self.calls)


def spread(values: list[int]) -> str:
    deciles = quantiles(values, n=10)
    return f"median {deciles[4]:.0f}, 90th percentile {deciles[8]:.0f}"


def good_tool(signals_tell: bool) -> None:
    tools = [Tool(Random(f"good {run}"), signals_tell) for run in range(RUNS)]
    for tool in tools:
        for _ in range(CALLS):
            tool.call(0.99)
    for mode in MODES[2:]:
        calls = [tool.reached[mode] for tool in tools if mode in tool.reached]
        print(f"  99%: calls to {mode}: {spread(calls)}; reached in {len(calls)} of {RUNS} runs")
    print(f"  99%: calls that wait for nobody: {1 - mean(tool.reviews for tool in tools) / CALLS:.0%}")
    print(f"  99%: cards saved, net of grading: {1 - mean(tool.reviews + tool.grades for tool in tools) / CALLS:.0%}")
    print(f"  99%: bad calls that ran: {mean(tool.bad_calls_run for tool in tools):.1f} a run")
    print(f"  99%: rolled back in {sum(tool.rollbacks > 0 for tool in tools)} of {RUNS} runs")


def failing_tool(signals_tell: bool, mode: Mode) -> None:
    """The tool starts with a full 99% record, and enough of it in this mode that the rollback window is clean."""
    until_rollback, until_supervised = [], []
    for run in range(RUNS):
        record = [age % 100 != 99 for age in range(RECENT_CALLS)]
        tool = Tool(
            Random(f"failing {run}"), signals_tell, TrackRecord(mode, "supervised", "agent", record, len(record))
        )
        while not tool.rollbacks:
            tool.call(0.70)
        until_rollback.append(tool.bad_calls_run)
        while tool.standing.mode != "supervised":
            tool.call(0.70)
        until_supervised.append(tool.bad_calls_run)
    print(f"  70% in {mode}: bad calls run before the first rollback: {spread(until_rollback)}")
    print(f"  70% in {mode}: and before it is supervised: {spread(until_supervised)}")


def mediocre_tool() -> None:
    """Every call is judged by a person until the promotion, so the other signals play no part."""
    promoted = demoted = 0
    for run in range(RUNS_FOR_RARE_EVENTS):
        tool = Tool(Random(f"mediocre {run}"), signals_tell=False)
        while tool.calls < CALLS and "confidence_gated" not in tool.reached:
            tool.call(0.88)
        promoted += "confidence_gated" in tool.reached
        demoted += "shadow" in tool.reached
    print(f"88%: promoted past supervised in {promoted} of {RUNS_FOR_RARE_EVENTS} runs; sent to shadow in {demoted}")


def main() -> None:
    for signals_tell in (True, False):
        print("Signals tell bad calls from good" if signals_tell else "Signals are blind")
        good_tool(signals_tell)
        failing_tool(signals_tell, "confidence_gated")
        failing_tool(signals_tell, "autonomous")
    mediocre_tool()


if __name__ == "__main__":
    main()

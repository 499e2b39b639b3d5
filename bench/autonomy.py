"""A seeded simulation of tools earning and losing autonomy, through the real rules. Every call in it is made up.

Usage: python -m bench.autonomy [--seed N] [--runs N]. docs/measurements.md states the model and the results.
"""

from argparse import ArgumentParser
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from random import Random
from statistics import mean, quantiles

from countersign.policy.autonomy.confidence import Opinion, assess
from countersign.policy.autonomy.modes import RECENT_CALLS, TrackRecord, is_in_sample, next_mode_change, route
from countersign.policy.model.tools import MODES, Autonomy, Mode
from countersign.policy.verdict import Verdict

CALLS = 1000
CALLS_IN_THE_LONG_RUN = 5000
CALLS_A_DAY = 100
AUTONOMY = Autonomy()
UNGATED = Verdict("run")


@dataclass(frozen=True)
class Graders:
    """Of spot checks. A review holds its call up, so it is always answered."""

    name: str
    delay: int = 0  # in calls
    share_answered: float = 1


PROMPT = Graders("at once")
LATE = Graders("a day late", delay=CALLS_A_DAY)
PATCHY = Graders("half of the time", share_answered=0.5)
ABSENT = Graders("never", share_answered=0)


@dataclass
class Tool:
    dice: Random
    signals_tell: bool  # whether a bad call looks any worse than a good one
    graders: Graders
    standing: TrackRecord = field(default_factory=lambda: TrackRecord("supervised", "supervised", "agent"))
    calls: int = 0
    reviews: int = 0
    spot_checks: int = 0
    waived: int = 0
    bad_calls_run: int = 0
    rollbacks: int = 0
    reached: dict[Mode, int] = field(default_factory=dict)
    ungraded: list[int] = field(default_factory=list)  # spot checks, by the number of the call
    coming_grades: deque[tuple[int, bool]] = field(default_factory=deque)

    def __post_init__(self) -> None:
        self._seed = str(self.dice.random())
        self._first_number = self.dice.randrange(CALLS)  # a tool can break anywhere between two spot checks

    def call(self, accuracy: float) -> None:
        self.calls += 1
        is_good, mode = self.dice.random() < accuracy, self.standing.mode
        is_drawn = is_in_sample(AUTONOMY, self.standing, self._seed, self._first_number + self.calls)
        score = self._confidence(is_good) if mode in MODES[2:] else None
        outcome = route(UNGATED, AUTONOMY, mode, score, self.standing.is_in_doubt).outcome
        if outcome == "review":
            self.reviews += 1
            if is_drawn:
                self._learn(is_good)
        elif is_drawn:
            self.spot_checks += 1
            self.ungraded.append(self.calls)
            if self.dice.random() < self.graders.share_answered:
                self.coming_grades.append((self.calls, is_good))
        if outcome == "run":
            self.waived += 1
            self.bad_calls_run += not is_good
        self._wait_for_the_next_call()

    def _confidence(self, is_good: bool) -> float | None:
        looks_bad = self.signals_tell and not is_good
        lowest, chance_found = (0.4, 0.6) if looks_bad else (0.85, 0.97)
        opinion = Opinion(
            llm_self_assessment=self.dice.uniform(lowest, 1), input_clarity=self.dice.uniform(lowest, 1), summary=""
        )
        relevance = sum(self.dice.random() < chance_found for _ in range(3)) / 3
        return assess(opinion, relevance, self.standing.history, AUTONOMY.weights).score

    def _wait_for_the_next_call(self) -> None:
        while self.coming_grades and self.coming_grades[0][0] + self.graders.delay <= self.calls:
            graded, is_good = self.coming_grades.popleft()
            self.ungraded = [number for number in self.ungraded if number > graded]
            self._learn(is_good)
        if self.ungraded and self.calls % 10 == 0:  # the live bot looks before every call, which would be slow here
            self._move()

    def _learn(self, is_good: bool) -> None:
        old = self.standing
        history = [is_good, *old.history[: RECENT_CALLS - 1]]
        self.standing = replace(old, history=history, in_mode=old.in_mode + 1, since_asked=old.since_asked + 1)
        self._move()

    def _move(self) -> None:
        waits = [timedelta(days=(self.calls - number) / CALLS_A_DAY) for number in self.ungraded]
        standing = replace(self.standing, ungraded=waits) if waits else self.standing
        if move := next_mode_change(AUTONOMY, standing, standing.fingerprint):
            self.standing = replace(self.standing, mode=move.to, in_mode=0, since_asked=0)
            self.ungraded = []
            self.rollbacks += move.reason != "earned"
            self.reached.setdefault(move.to, self.calls)


@dataclass(frozen=True)
class Trial:
    seed: int
    runs: int
    signals_tell: bool
    graders: Graders = PROMPT

    def tools(self, name: str, times: int = 1) -> Iterator[Tool]:
        for run in range(self.runs * times):
            yield Tool(Random(f"{self.seed} {name} {run}"), self.signals_tell, self.graders)

    def trusted_tools(self, mode: Mode, times: int = 1) -> Iterator[Tool]:
        """Each has a full 99% record, whose last error is long past."""
        record = [age % 100 != 99 for age in range(RECENT_CALLS)]
        for tool in self.tools(mode, times):
            tool.standing = TrackRecord(mode, "supervised", "agent", record, len(record))
            yield tool


def spread(values: list[int]) -> str:
    if len(values) < 2:
        return "too few to say"
    deciles = quantiles(values, n=10)
    return f"median {deciles[4]:.0f}, 90th percentile {deciles[8]:.0f}"


def good_tool(trial: Trial, *lengths: int) -> None:
    tools = list(trial.tools("good"))
    for calls in lengths:
        for tool in tools:
            while tool.calls < calls:
                tool.call(0.99)
        print(
            f"  99%, {calls} calls: cards saved {1 - mean(t.reviews + t.spot_checks for t in tools) / calls:.1%}; "
            f"waited for nobody {1 - mean(t.reviews for t in tools) / calls:.1%}; "
            f"waived and wrong {sum(t.bad_calls_run for t in tools) / sum(t.waived for t in tools):.2%}; "
            f"rolled back in {sum(t.rollbacks > 0 for t in tools)} of {len(tools)} runs"
        )
    for mode in MODES[2:]:
        reached = [tool.reached[mode] for tool in tools if mode in tool.reached]
        print(f"  99%: calls to {mode}: {spread(reached)}; reached in {len(reached)} of {len(tools)} runs")


def failing_tool(trial: Trial, mode: Mode, times: int = 1) -> None:
    until_rollback, until_supervised = [], []
    for tool in trial.trusted_tools(mode, times):
        while not tool.rollbacks:
            tool.call(0.70)
        until_rollback.append(tool.bad_calls_run)
        while tool.standing.mode in MODES[2:]:
            tool.call(0.70)
        until_supervised.append(tool.bad_calls_run)
    print(f"  70% in {mode}: bad calls run before the first rollback: {spread(until_rollback)}")
    print(f"  70% in {mode}: and before it is supervised: {spread(until_supervised)}")


def unwatched_tool(trial: Trial) -> None:
    tools = list(trial.trusted_tools("autonomous"))
    for tool in tools:
        while tool.standing.mode in MODES[2:]:
            tool.call(0.99)
    print(f"  99% in autonomous: calls before it is supervised: {spread([tool.calls for tool in tools])}")


def mediocre_tool(trial: Trial) -> None:
    """Every call is judged by a person until the promotion, so the other signals play no part."""
    tools = list(trial.tools("mediocre", times=5))
    for tool in tools:
        while tool.calls < CALLS and "confidence_gated" not in tool.reached:
            tool.call(0.88)
    promoted, demoted = (sum(mode in tool.reached for tool in tools) for mode in ("confidence_gated", "shadow"))
    print(f"88%: promoted past supervised in {promoted} of {len(tools)} runs; sent to shadow in {demoted}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    for signals_tell in (True, False):
        signals, trial = "Telling" if signals_tell else "Blind", Trial(options.seed, options.runs, signals_tell)
        print(f"{signals} signals, graded {PROMPT.name}")
        good_tool(trial, CALLS, CALLS_IN_THE_LONG_RUN)
        failing_tool(trial, "confidence_gated")
        failing_tool(trial, "autonomous", times=10)  # its spread is wide
        for graders in (LATE, PATCHY, ABSENT):
            print(f"{signals} signals, graded {graders.name}")
            slow = replace(trial, graders=graders)
            if graders is ABSENT:
                unwatched_tool(slow)
            else:
                good_tool(slow, CALLS)
            failing_tool(slow, "autonomous")
    mediocre_tool(trial)


if __name__ == "__main__":
    main()

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countersign.policy.autonomy.modes import (
    Thresholds,
    TrackRecord,
    bad_stretch,
    is_in_sample,
    next_mode_change,
    route,
    thresholds_for,
)
from countersign.policy.model.gates import ApprovalGate
from countersign.policy.model.policy import Policy
from countersign.policy.model.tools import MODES, Autonomy
from countersign.policy.verdict import Call, Verdict, evaluate

seeded = settings(derandomize=True, max_examples=100, deadline=None)
shares = st.floats(0, 1)


def verdict_of(gates):
    built = [
        ApprovalGate.model_construct(name=f"gate{n}", tools=["refund"], gate_type=kind, condition=condition)
        for n, (kind, condition) in enumerate(gates)
    ]
    policy = Policy.model_construct(gates=built)
    return evaluate(policy, Call("refund", {"amount": 5}, {"roles": []}))


def record(right, wrong=0):
    return [False] * wrong + [True] * right


def move_of(mode, history, in_mode=None, fingerprint="same", **keys):
    in_mode = len(history) if in_mode is None else in_mode
    move = next_mode_change(
        Autonomy(**keys), TrackRecord(mode, "supervised", "same", history, in_mode, in_mode), fingerprint
    )
    return move and (move.reason, move.to)


@pytest.mark.parametrize(
    ("mode", "usual", "own"),
    [
        ("shadow", Thresholds(None, 1, None), Thresholds(None, 1, None)),
        ("supervised", Thresholds(None, 1, 0.15), Thresholds(None, 1, 0.3)),
        ("confidence_gated", Thresholds(0.90, 0.20, 0.10), Thresholds(0.8, 0, 0.3)),
        ("autonomous", Thresholds(0.70, 0.05, 0.05), Thresholds(0.8, 0, 0.3)),
    ],
)
def test_the_figures_of_each_mode(mode, usual, own):
    assert thresholds_for(Autonomy(), mode) == usual
    assert (
        thresholds_for(Autonomy(auto_approve_threshold=0.8, sample_review_rate=0, rollback_error_rate=0.3), mode) == own
    )


@pytest.mark.parametrize(
    ("mode", "score", "outcome"),
    [
        ("shadow", 1, "shadow"),
        ("supervised", 1, "review"),
        ("confidence_gated", 0.9, "run"),
        ("confidence_gated", 0.899, "review"),
        ("autonomous", 0.7, "run"),
        ("autonomous", 0.699, "review"),
        ("autonomous", None, "review"),
    ],
)
@pytest.mark.parametrize("gates", [[("conditional", "amount > 9")], [("conditional", "amount > 1")]])
def test_routing(mode, score, outcome, gates):
    assert route(verdict_of(gates), Autonomy(), mode, score).outcome == outcome


@pytest.mark.parametrize(("score", "outcome"), [(0.96, "run"), (0.85, "notify"), (0.8, "notify"), (0.79, "review")])
def test_the_middle_band(score, outcome):
    autonomy = Autonomy(auto_approve_threshold=0.95, advisory_threshold=0.80)
    assert route(Verdict("run"), autonomy, "confidence_gated", score).outcome == outcome


@pytest.mark.parametrize(
    ("history", "outcome"),
    [(record(50, 1), "run"), (record(10) + record(50, 2), "review"), (record(11) + record(50, 2), "run")],
)
def test_calls_wait_while_two_of_the_last_twelve_were_wrong(history, outcome):
    standing = TrackRecord("autonomous", "supervised", "same", history)
    assert route(Verdict("run"), Autonomy(), "autonomous", 1, standing.is_in_doubt).outcome == outcome


def test_an_advisory_gate_keeps_its_notice():
    assert route(verdict_of([("advisory", None)]), Autonomy(), "autonomous", 1).outcome == "notify"


kinds = st.sampled_from(["mandatory", "deny", "conditional", "advisory"])
firm_gates = st.tuples(st.sampled_from(["mandatory", "deny"]), st.none()) | st.tuples(kinds, st.just("unknown > 1"))
any_gates = st.lists(st.tuples(kinds, st.sampled_from([None, "amount > 1", "amount > 9"])), max_size=3)


@seeded
@given(firm_gates, any_gates, st.sampled_from(MODES), shares, shares)
def test_nothing_waives_a_mandatory_deny_or_unevaluated_gate(firm, others, mode, threshold, score):
    verdict = verdict_of([*others, firm])
    outcome = route(verdict, Autonomy(auto_approve_threshold=threshold, advisory_threshold=0), mode, score).outcome
    assert outcome in ("review", "deny", "shadow")
    assert (outcome == "deny") == (verdict.outcome == "deny")


def sample_of(calls, history=(), **keys):
    standing = TrackRecord("autonomous", "supervised", "same", history)
    return [number for number in range(calls) if is_in_sample(Autonomy(**keys), standing, "seed", number)]


@pytest.mark.parametrize("rate", [0, 0.05, 0.3, 0.9, 1])
def test_sampling_keeps_to_its_rate(rate):
    assert len(sample_of(2000, sample_review_rate=rate)) / 2000 == pytest.approx(rate, abs=0.02)


def test_one_call_of_each_twenty_is_sampled_at_no_fixed_place():
    sample = sample_of(1000)
    assert [number // 20 for number in sample] == list(range(50))
    assert len({number % 20 for number in sample}) > 10


@pytest.mark.parametrize(("right", "keys", "sampled"), [(11, {}, 20), (12, {}, 1), (0, {"sample_review_rate": 0}, 0)])
def test_after_a_wrong_call_all_are_sampled_until_twelve_are_right(right, keys, sampled):
    assert len(sample_of(20, [*record(right), False], **keys)) == sampled


@pytest.mark.parametrize(
    ("mode", "history", "keys", "move"),
    [
        ("shadow", record(19), {}, None),
        ("shadow", record(20), {}, ("earned", "supervised")),
        ("supervised", record(10), {}, None),
        ("supervised", record(34), {}, None),
        ("supervised", record(35), {}, ("earned", "confidence_gated")),
        ("supervised", record(200), {}, ("earned", "confidence_gated")),
        ("confidence_gated", record(72), {}, None),
        ("confidence_gated", record(73), {}, ("earned", "autonomous")),
        ("confidence_gated", record(200), {"in_mode": 19}, None),
        ("confidence_gated", record(200), {"max_mode": "confidence_gated"}, None),
        ("supervised", record(0, 29), {}, None),
        ("supervised", record(22, 8), {}, None),
        ("supervised", record(21, 9), {}, ("errors", "shadow")),
        ("supervised", record(420, 80), {}, None),
        ("supervised", record(400, 100), {}, ("errors", "shadow")),
        ("supervised", record(490, 10), {}, None),
        ("supervised", record(100) + record(390, 10), {}, ("earned", "confidence_gated")),
        ("confidence_gated", record(0, 3), {}, None),
        ("confidence_gated", record(196, 4), {}, ("errors", "supervised")),
        ("confidence_gated", record(196, 4), {"in_mode": 0}, None),
        ("confidence_gated", record(10) + record(0, 4), {}, ("errors", "supervised")),
        ("confidence_gated", record(11) + record(0, 4), {}, None),
        ("autonomous", record(197, 3), {}, None),
        ("autonomous", record(496, 4), {}, ("errors", "confidence_gated")),
        ("autonomous", record(23) + record(0, 4), {}, ("errors", "confidence_gated")),
        ("autonomous", record(24) + record(0, 4), {}, None),
        ("autonomous", record(7, 1) * 4, {}, ("errors", "confidence_gated")),
        ("autonomous", record(7, 1) * 4, {"rollback_error_rate": 0.3}, None),
        ("autonomous", record(30), {"rollback_error_rate": 0}, None),
        ("autonomous", record(30, 1), {"rollback_error_rate": 0}, ("errors", "confidence_gated")),
        ("autonomous", record(0, 5), {"rollback_error_rate": 1}, ("errors", "confidence_gated")),
        ("autonomous", record(200), {"fingerprint": "new"}, ("agent_changed", "supervised")),
        ("shadow", record(5), {"fingerprint": "new"}, ("agent_changed", "shadow")),
        ("autonomous", record(200), {"max_mode": "supervised"}, ("max_mode", "supervised")),
    ],
)
def test_moves(mode, history, keys, move):
    assert move_of(mode, history, **keys) == move


def test_a_rollback_names_the_stretch_that_went_bad():
    stretch = [False, True, False, False, False]
    assert bad_stretch(stretch + record(400), 0.05) == stretch


@seeded
@given(st.sampled_from([("autonomous", 1), ("confidence_gated", 2)]), st.lists(st.integers(0, 499), max_size=60))
def test_a_record_that_passed_the_released_rule_keeps_its_mode(case, tries):
    (mode, most_in_thirty), history = case, record(500)
    for place in sorted(tries):
        history[place] &= history[max(place - 29, 0) : place].count(False) >= most_in_thirty
    assert move_of(mode, history, max_mode=mode) is None


@pytest.mark.parametrize(
    ("mode", "checks", "hours", "keys", "falls"),
    [
        ("autonomous", 4, 1000, {}, False),
        ("autonomous", 19, 71, {}, False),
        ("autonomous", 5, 72, {}, True),
        ("autonomous", 500, 23, {}, False),
        ("confidence_gated", 20, 24, {}, True),
        ("autonomous", 20, 72, {"sample_review_rate": 0}, False),
        ("shadow", 20, 72, {}, False),
    ],
)
def test_spot_checks_that_nobody_grades(mode, checks, hours, keys, falls):
    standing = TrackRecord(mode, "supervised", "same", record(500), ungraded=[timedelta(hours=hours)] * checks)
    move = next_mode_change(Autonomy(**keys), standing, "same")
    assert (move and (move.reason, move.to)) == (("ungraded", "supervised") if falls else None)


def test_changing_the_policys_mode_resets_the_tool():
    move = next_mode_change(
        Autonomy(mode="shadow"), TrackRecord("autonomous", "supervised", "same", record(200)), "same"
    )
    assert (move.to, move.forgets_history) == ("shadow", True)


@seeded
@given(st.sampled_from(MODES), st.sampled_from(MODES[1:]), st.integers(0, 190), st.integers(0, 10))
def test_evidence_moves_one_step_and_never_past_max_mode(mode, max_mode, right, wrong):
    reason, to = move_of(mode, record(right, wrong), max_mode=max_mode) or (None, mode)
    assert MODES.index(to) <= MODES.index(max_mode)
    if reason != "max_mode":
        assert MODES.index(to) - MODES.index(mode) == {"earned": 1, "errors": -1, None: 0}[reason]

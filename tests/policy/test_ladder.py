from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from countersign.policy.ladder import Ladder, Position
from countersign.policy.load import parse_policy
from countersign.policy.model.escalation import EscalationLevel, EscalationTrigger
from countersign.policy.model.gates import ApprovalGate
from tests.harness.world import SAMPLE_POLICY

SAMPLE = parse_policy(SAMPLE_POLICY)
START = datetime(2026, 3, 4, 1, tzinfo=UTC)


def ladder_of(name):
    return Ladder.of(SAMPLE, next(gate for gate in SAMPLE.gates if gate.name == name))


def take(position, step, now):
    return position.climb(step.level, now) if step.kind == "escalate" else position.remind(now)


def walk(ladder, count):
    position, steps = Position(START, START), []
    for _ in range(count):
        step = ladder.next_step(position)
        position = take(position, step, step.at)
        steps.append(((step.at - START) // timedelta(minutes=1), step.kind, position.level))
    return steps


@pytest.mark.parametrize(
    ("gate", "climbs", "reminders"),
    [
        ("small_refund", [30, 45, 75], [135, 195, 255, 255 + 1440]),
        ("large_refund", [120, 180], [300, 420, 540, 540 + 1440]),
        ("trip_sign_off", [480], [960, 1440, 1920, 1920 + 1440]),
    ],
)
def test_the_sample_ladders(gate, climbs, reminders):
    expected = [(minute, "escalate", level) for level, minute in enumerate(climbs, start=1)]
    expected += [(minute, "remind", len(climbs)) for minute in reminders]
    assert walk(ladder_of(gate), len(expected)) == expected


def test_after_an_outage_each_level_still_gets_its_time():
    ladder, late = ladder_of("large_refund"), START + timedelta(days=3)
    position = take(Position(START, START), ladder.next_step(Position(START, START)), late)
    assert ladder.next_step(position).at == late + timedelta(minutes=60)


def test_the_timeout_lifts_a_review_past_a_level_that_would_hold_it():
    ladder = ladder_of("small_refund")
    holding = ladder.levels[0].model_copy(update={"auto_escalate_on_sla_breach": False})
    steps = walk(ladder.model_copy(update={"levels": [holding, *ladder.levels[1:]]}), 5)
    assert steps == [(30, "escalate", 1), (45, "remind", 1), (60, "remind", 1), (75, "remind", 1), (240, "escalate", 2)]


def test_a_calendar_makes_the_clocks_count_working_time():
    seoul = ZoneInfo("Asia/Seoul")
    friday = datetime(2026, 3, 6, 16, tzinfo=seoul)
    assert ladder_of("trip").next_step(Position(friday, friday)).at == datetime(2026, 3, 9, 15, tzinfo=seoul)


def test_clocks_that_stood_still_over_a_weekend_lose_no_working_time_and_gain_none():
    seoul, ladder = ZoneInfo("Asia/Seoul"), ladder_of("trip")
    friday, monday = datetime(2026, 3, 6, 16, tzinfo=seoul), datetime(2026, 3, 9, 10, tzinfo=seoul)
    resumed = ladder.resume(Position(friday, friday), stopped_at=friday + timedelta(hours=1), now=monday)
    assert ladder.next_step(resumed).at == monday + timedelta(hours=7)


SPANS = st.none() | st.floats(0.01, 100)


@given(
    st.lists(st.tuples(SPANS, st.booleans()), max_size=4),
    st.tuples(SPANS, SPANS, SPANS, st.integers(0, 3)),
    st.lists(st.floats(0, 50), min_size=1, max_size=20),
)
def test_a_level_never_falls_and_a_step_is_always_ahead(drawn, clocks, delays):
    timeout, expiry, trigger, target = clocks
    levels = [
        EscalationLevel(level=n, target=f"r{n}", sla_minutes=sla, auto_escalate_on_sla_breach=auto)
        for n, (sla, auto) in enumerate(drawn, start=1)
    ]
    gate = ApprovalGate(
        name="g",
        tools=["t"],
        gate_type="mandatory",
        timeout_hours=timeout,
        expire_hours=expiry,
        escalation_on_timeout=f"r{target}" if 0 < target <= len(levels) else None,
    )
    triggers = [EscalationTrigger(type="timeout", minutes=trigger)] if trigger else []
    ladder, position, now = Ladder(gate=gate, levels=levels, triggers=triggers), Position(START, START), START
    for delay in delays:
        now += timedelta(hours=delay)
        while (step := ladder.next_step(position)).at <= now:
            if step.kind == "expire":
                assert now >= START + timedelta(hours=expiry)
                return
            following = take(position, step, now)
            assert following != position and position.level <= following.level <= len(levels)
            position = following
        if levels and timeout and now >= START + timedelta(hours=timeout):
            assert position.level >= (target if gate.escalation_on_timeout else 1)

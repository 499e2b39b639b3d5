from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countersign.policy.model.calendars import Calendar

WEEK = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
SEOUL = Calendar(timezone="Asia/Seoul", holidays="KR", closed=["2026-12-31"])
MONDAYS = Calendar(timezone="UTC", days=["Monday"], hours="9:00 ~ 10:00")
NEW_YORK = Calendar(timezone="America/New_York")
NIGHTS = Calendar(timezone="America/New_York", days=["sat"], hours="22:00-06:00")
ALWAYS = Calendar(timezone="America/Santiago", days=WEEK, hours="00:00-24:00")  # its clocks change at midnight

moments = st.datetimes(datetime(2026, 1, 1), datetime(2028, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
spans = st.timedeltas(timedelta(0), timedelta(days=9))


@pytest.mark.parametrize(
    ("calendar", "start", "hours", "end"),
    [
        pytest.param(SEOUL, "2026-06-09T10:00+09", 0.5, "2026-06-09T10:30+09", id="within a day"),
        pytest.param(SEOUL, "2026-06-09T03:00+09", 9, "2026-06-09T18:00+09", id="up to closing"),
        pytest.param(SEOUL, "2026-06-12T17:00+09", 2, "2026-06-15T10:00+09", id="a weekend"),
        pytest.param(SEOUL, "2026-02-13T17:00+09", 2, "2026-02-19T10:00+09", id="lunar new year"),
        pytest.param(SEOUL, "2026-12-30T17:00+09", 2, "2027-01-04T10:00+09", id="closed, then next year's holiday"),
        pytest.param(SEOUL, "2026-06-13T12:00+09", 0, "2026-06-13T12:00+09", id="no time"),
        pytest.param(MONDAYS, "2026-06-08T10:00Z", 2.5, "2026-06-29T09:30Z", id="a one-day week"),
        pytest.param(NEW_YORK, "2026-03-06T17:00-05", 2, "2026-03-09T10:00-04", id="clocks change at the weekend"),
        pytest.param(NIGHTS, "2026-03-07T22:00-05", 8, "2026-03-14T23:00-04", id="a short night"),
        pytest.param(NIGHTS, "2026-10-31T22:00-04", 9, "2026-11-01T06:00-05", id="a long night"),
        pytest.param(NIGHTS, "2026-06-14T01:00-04", 1, "2026-06-14T02:00-04", id="last night's shift"),
    ],
)
def test_only_working_time_counts(calendar, start, hours, end):
    deadline = calendar.after(datetime.fromisoformat(start), timedelta(hours=hours))
    assert (deadline, deadline.tzinfo) == (datetime.fromisoformat(end), UTC)


@settings(derandomize=True, deadline=None)
@given(moments, spans)
def test_a_calendar_that_never_closes_is_the_plain_clock(start, span):
    assert ALWAYS.after(start, span) == start + span


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([SEOUL, MONDAYS, NIGHTS]), moments, spans, spans)
def test_working_time_adds_up(calendar, start, first, second):
    assert calendar.after(calendar.after(start, first), second) == calendar.after(start, first + second)
    assert calendar.between(start, calendar.after(start, first)) == first

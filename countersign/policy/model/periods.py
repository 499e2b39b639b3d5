"""Periods: named stretches of time, such as a freeze, and how a date or a time is written."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from countersign.policy.model.calendars import TimeZone
from countersign.settings.base import Section
from countersign.text.i18n import message

# YAML's own timestamps, with the seconds optional, and a date in any form that a calendar's `closed` takes.
_TIME = re.compile(
    r"(?P<year>\d{4})[-./] ?(?P<month>\d\d?)[-./] ?(?P<day>\d\d?)\.?"
    r"(?:(?:T| +)(?P<hour>[01]?\d|2[0-3]|24(?=:00)):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d*)?))?"
    r" *(?P<offset>Z|(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?)?",
    re.IGNORECASE | re.ASCII,
)


def read_time(text: str, zone: tzinfo | None, *, is_end: bool = False) -> datetime:
    """Parse a date or time, and return it in UTC. An offset in the text overrides `zone`.

    A bare date, or a time that occurs twice when the clocks go back, gives its earliest moment, or its latest if
    `is_end`.
    """
    if not (parts := _TIME.fullmatch(text.strip())):
        raise ValueError(
            message("Write a date as 2026-12-20, or a time as 2026-12-20T18:00 or 2026-12-20T18:00+09:00.")
        )
    try:
        midnight = datetime.combine(date(int(parts["year"]), int(parts["month"]), int(parts["day"])), time())
    except ValueError:
        raise ValueError(
            message("There is no such date. Write the year, the month and the day, as in 2026-12-20.")
        ) from None
    if not 1970 <= midnight.year < 3000:
        raise ValueError(message("The year must be from 1970 to 2999."))
    if parts["offset"]:
        offset = timedelta(hours=int(parts["hours"] or 0), minutes=int(parts["minutes"] or 0))
        zone = timezone(-offset if parts["sign"] == "-" else offset)
    if zone is None:
        raise ValueError(message("Say whose clock this is: add a `timezone`, such as Asia/Seoul."))
    if not parts["hour"]:
        return (midnight + timedelta(days=is_end)).replace(tzinfo=zone).astimezone(UTC)
    clock = timedelta(hours=int(parts["hour"]), minutes=int(parts["minute"]), seconds=float(parts["second"] or 0))
    moment = (midnight + clock).replace(tzinfo=zone, fold=is_end).astimezone(UTC)
    if moment.astimezone(zone).replace(tzinfo=None) != midnight + clock:
        raise ValueError(
            message(
                "The clocks of {zone} skip {text}. Give a time before or after they go forward.",
                zone=str(zone),
                text=text,
            )
        )
    return moment


def _readable(text: str) -> str:
    read_time(text, UTC)
    return text


WrittenTime = Annotated[str, AfterValidator(_readable)]


class Period(Section):
    start: WrittenTime = Field(alias="from", description="When it begins: 2026-12-20T18:00, or a date.")
    end: WrittenTime = Field(alias="to", description="When it is over. A date with no time includes that whole day.")
    timezone: TimeZone | None = Field(
        default=None, description="A time zone, such as Asia/Seoul. Needed unless both times have an offset."
    )

    @model_validator(mode="after")
    def _ends_after_it_begins(self) -> Self:
        begins, ends = self.bounds
        if ends <= begins:
            raise ValueError(message("`to` must be later than `from`. Over New Year, check the year of `to`."))
        return self

    @cached_property
    def bounds(self) -> tuple[datetime, datetime]:
        zone = ZoneInfo(self.timezone) if self.timezone else None
        return read_time(self.start, zone), read_time(self.end, zone, is_end=True)

    def includes(self, moment: datetime) -> bool:
        begins, ends = self.bounds
        return begins <= moment < ends

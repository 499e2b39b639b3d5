"""Business calendars: working time, for clocks that stop at night, at weekends and on holidays."""

import re
from collections.abc import Container, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import count, takewhile
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from countersign.settings.base import Many, Section
from countersign.settings.errors import suggestion
from countersign.text.i18n import joined, message

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

_FULL_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = timedelta(days=1)


def _weekday(written: object) -> object:
    if not isinstance(written, str):
        return written
    return written.lower()[:3] if written.lower() in _FULL_NAMES else written.lower()


def _year_first(written: object) -> object:
    if not isinstance(written, str):
        return written
    if not (parts := re.fullmatch(r"(\d{4})[-./] ?(\d\d?)[-./] ?(\d\d?)\.?", written)):
        raise ValueError(message("Write a date with its year first, as in 2026-12-31."))
    return "{}-{:0>2}-{:0>2}".format(*parts.groups())


def _known_zone(name: str) -> str:
    if name.lower() not in time_zones():
        advice = suggestion(name, time_zones().values()) or message("Write it as in Asia/Seoul.")
        raise ValueError(joined([message("There is no time zone `{name}`.", name=name), advice]))
    return time_zones()[name.lower()]


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class Calendar(Section):
    timezone: TimeZone = Field(description="A time zone, such as Asia/Seoul.")
    days: Many[Annotated[Weekday, BeforeValidator(_weekday)]] = Field(
        default=["mon", "tue", "wed", "thu", "fri"], min_length=1, description="The working days."
    )
    # A shift that passes midnight belongs to the day on which it starts.
    hours: str = Field(default="09:00-18:00", description='The working hours, as in "09:00-18:00".')
    holidays: str | None = Field(default=None, description="Whose public holidays to keep: KR, US-CA.")
    closed: Many[Annotated[date, BeforeValidator(_year_first)]] = Field(
        default=[], description="Other days off, as in 2026-12-31."
    )

    @field_validator("hours")
    @classmethod
    def _opening_and_closing(cls, hours: str) -> str:
        _shift(hours)
        return hours

    @field_validator("holidays")
    @classmethod
    def _known_place(cls, place: str | None) -> str | None:
        if place is None:
            return None
        try:
            _public_holidays(place.upper())
        except NotImplementedError:
            raise ValueError(
                message("No holidays are known for `{place}`. Give a code such as KR or US-CA.", place=place)
            ) from None
        return place.upper()

    def includes(self, moment: datetime) -> bool:
        """Whether it is working time."""
        return self.between(moment, moment + timedelta.resolution) > timedelta(0)

    def after(self, start: datetime, span: timedelta) -> datetime:
        """The moment, in UTC, at which `span` of working time has passed since `start`."""
        now = start.astimezone(UTC)
        shifts = self._shifts_from(now)
        while span > timedelta(0):
            opens, closes = next(shifts)
            if closes > now:
                now = max(now, opens)
                worked = min(span, closes - now)
                now, span = now + worked, span - worked
        return now

    def between(self, start: datetime, end: datetime) -> timedelta:
        """The working time from one moment to a later one."""
        shifts = takewhile(lambda shift: shift[0] < end, self._shifts_from(start))
        return sum((min(closes, end) - max(opens, start) for opens, closes in shifts if closes > start), timedelta())

    def _shifts_from(self, moment: datetime) -> Iterator[tuple[datetime, datetime]]:
        zone = ZoneInfo(self.timezone)
        opens, closes = _shift(self.hours)
        for offset in count(-1):  # last night's shift may still be on
            day = moment.astimezone(zone).date() + offset * _DAY
            if self._is_working_day(day):
                # Adding to a local time moves the wall clock; in UTC, a night that the clocks shorten is shorter.
                midnight = datetime.combine(day, time(), zone)
                yield (midnight + opens).astimezone(UTC), (midnight + closes).astimezone(UTC)

    def _is_working_day(self, day: date) -> bool:
        if get_args(Weekday)[day.weekday()] not in self.days or day in self.closed:
            return False
        return self.holidays is None or day not in _public_holidays(self.holidays)


def _shift(hours: str) -> tuple[timedelta, timedelta]:
    """When work starts and ends, by the wall clock, counted from the midnight before it starts."""
    clock = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
    if not (parts := re.fullmatch(rf"{clock} *[-–~] *{clock}", hours)):
        raise ValueError(message('Write when work starts and ends on the 24-hour clock, as in "09:00-18:00".'))
    opens, closes = (timedelta(hours=int(parts[at]), minutes=int(parts[at + 1])) for at in (1, 3))
    if closes < opens:
        closes += _DAY
    if closes - opens < timedelta(minutes=15):
        raise ValueError(message('A working day lasts at least 15 minutes. For the whole day, write "00:00-24:00".'))
    return opens, closes


@cache
def time_zones() -> dict[str, str]:
    """Each zone's name, by its lower case. Listing them opens hundreds of files."""
    return {name.lower(): name for name in available_timezones()}


@cache
def _public_holidays(place: str) -> Container[date]:
    import holidays  # slow to import, and most policies do without it

    country, _, region = place.partition("-")
    return holidays.country_holidays(country, subdiv=region or None)

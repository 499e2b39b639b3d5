"""Finding the day that a trip starts, in English and Korean text."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from sandbox.stand_in.values import UNCLEAR, pattern

_MONTH = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
_MONTH += "|nov(?:ember)?|dec(?:ember)?"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4})\b)?"
_NEAR = {"day after tomorrow": 2, "내일 모레": 2, "모레": 2, "tomorrow": 1, "내일": 1, "today": 0, "오늘": 0}


def _start(day: str) -> re.Pattern[str]:
    return pattern(rf"(?:\b(?:starting (?:on |from )?|on |from )(?:the )?)?(?:{day})(?:부터|에)?")


_EXACT = [
    _start(r"\b(?P<year>\d{4})[-./] ?(?P<month>\d\d?)[-./] ?(?P<day>\d\d?)\b"),
    _start(r"(?:(?P<year>\d{4})년 ?)?(?P<month>\d{1,2})월 ?(?P<day>\d{1,2})일"),
    _start(rf"\b(?P<month>{_MONTH})\.? {_DAY}(?![ -](?:days?|weeks?)){_YEAR}"),
    _start(rf"\b{_DAY} (?:of )?(?P<month>{_MONTH})\b{_YEAR}"),
]
_RELATIVE = _start(f"(?P<word>{'|'.join(_NEAR)})")
# These speak of a start, and name no one day for sure: 1/5 is in January or in May.
_VAGUE = _start(
    r"\b(?:next|this) (?:week(?:end)?|month|year|[a-z]+day)\b|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b"
    rf"|\bin (?:{_MONTH})\b|\bin \w+ (?:days?|weeks?)\b|\b\d{{1,2}}(?:/\d{{1,2}}(?:/\d{{2,4}})?|st|nd|rd|th)\b"
    r"|(?:다음|다다음|이번) ?(?:주말?|달)|내년|[월화수목금토일]요일"
    r"|\d{1,2}월|\d{1,2}일(?=부터|에)|\d{1,2} ?[일주] ?[뒤후]"
)
_LEFT_OPEN = pattern(r"\b(?:no date|any day|not sure|undecided)\b|미정|아무 ?때")


@dataclass(frozen=True)
class Day:
    """As it was said. With no part at all, the person has left it open."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    days_ahead: int | None = None

    def after(self, today: date | None) -> str | None:
        """As YYYY-MM-DD, or "" if left open. None if there is no such day, or no knowing which is meant."""
        if self.days_ahead is not None:
            return (today + timedelta(self.days_ahead)).isoformat() if today else None
        if self.month is None or self.day is None:
            return ""
        for year in [self.year] if self.year else [today.year, today.year + 1] if today else []:
            with suppress(ValueError):
                found = date(year, self.month, self.day)
                if self.year or (today and found >= today):
                    return found.isoformat()
        return None


def start_in(text: str) -> Day | str:
    """`UNCLEAR` if the text speaks of a day that cannot be told, and "" if it speaks of none."""
    if found := min(filter(None, (each.search(text) for each in _EXACT)), key=re.Match.start, default=None):
        month = found["month"].lower()
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        day = Day(int(found["year"]) if found["year"] else None, number, int(found["day"]))
        return day if day.after(date(2000, 1, 1)) else UNCLEAR  # a leap year has every day that can exist
    if _VAGUE.search(text):
        return UNCLEAR
    if found := _RELATIVE.search(text):
        return Day(days_ahead=_NEAR[found["word"].lower()])
    return Day() if _LEFT_OPEN.search(text) else ""


def without_dates(text: str) -> str:
    for each in [*_EXACT, _VAGUE, _RELATIVE, _LEFT_OPEN]:
        text = each.sub(" " if re.search("[가-힣]", text) else ",", text)
    return text

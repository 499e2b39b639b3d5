"""Days as people type them in a command."""

import re
from datetime import date, timedelta


def read_day(text: str, today: date) -> date | None:
    """2027-01-31 and its spellings, 1월 31일, today or tomorrow. 1/2 could be either of two days, so it is neither."""
    text = re.sub(r"<tel:[^|>]*\|([^>]*)>", r"\1", text).strip().lower().removesuffix("까지").strip()
    if text in ("today", "오늘", "tomorrow", "내일"):
        return today + timedelta(days=text in ("tomorrow", "내일"))
    try:
        if match := re.fullmatch(r"([0-9]{4}) ?[-./년] ?([0-9]{1,2}) ?[-./월] ?([0-9]{1,2}) ?[.일]?", text):
            return date(int(match[1]), int(match[2]), int(match[3]))
        if match := re.fullmatch(r"([0-9]{1,2}) ?월 ?([0-9]{1,2}) ?일", text):
            month, day = int(match[1]), int(match[2])
            return date(today.year + ((month, day) < (today.month, today.day)), month, day)
    except ValueError:
        return None
    return None

"""Patterns for the text around a number. Boundaries are ASCII, so a Korean particle does not prevent a match."""

import re

START = r"(?<![0-9A-Za-z])(?<![0-9A-Za-z]-)(?<![0-9]\.)"
CURRENCY = r" ?(?:원(?![래본하해인])|KRW|USD|won\b(?!['\u2019]))"  # but not 원래 or won't
END = rf"(?![0-9A-Za-z])(?![.-][0-9])(?!{CURRENCY})"

SAYS_ORDER = re.compile(
    r"(?:order|invoice|tracking|주문|송장)[\W_]{0,3}(?:no|id|number|번호)?[은는이가]?\W{0,4}$", re.I
)


def before(text: str, position: int) -> str:
    return text[max(0, position - 30) : position]


def digits_of(text: str) -> str:
    return re.sub("[^0-9]", "", text)

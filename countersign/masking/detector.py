"""Finds personal data in text. The patterns use ASCII boundaries, so a Korean particle after a value hides nothing."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import phonenumbers

from countersign.settings.agent_file import Guards
from countersign.text import patterns

UNCHECKED = "unchecked"  # the kind of a whole text on which one of `mask_patterns` ran out of time


@dataclass(frozen=True)
class Found:
    start: int
    end: int
    kind: str
    identity: str  # the same however the value was spelt


# Each character maps to one other, so that offsets still hold: full-width forms, dashes and odd spaces.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict.fromkeys([*range(0x2010, 0x2015), 0x2212], 45)
_PLAIN |= dict.fromkeys([0xA0, 0x202F, 0x3000], 32)
_ODD_CHARACTER = re.compile("[\uff01-\uff5e\u2010-\u2014\u2212\xa0\u202f\u3000]")
_JSON_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")

_EMAIL = re.compile(
    r"(?<![\w.%+-])\w[\w.%+'-]{0,63}@(?:[a-z0-9-]{1,63}\.){1,8}(?:xn--[a-z0-9-]{1,59}|[a-z]{2,24})", re.A | re.I
)
_START = r"(?<![0-9A-Za-z])(?<![0-9A-Za-z]-)(?<![0-9]\.)"
_CURRENCY = r" ?(?:원(?![래본하해인])|KRW|USD|won\b(?!['\u2019]))"  # but not 원래 or won't
_END = rf"(?![0-9A-Za-z])(?![.-][0-9])(?!{_CURRENCY})"
_AMOUNT_ENDING = re.compile(rf"\.[0-9]{{1,2}}(?![0-9])|{_CURRENCY}")
_SIGNED_AMOUNT = re.compile(r"\+[0-9]+\.[0-9]{1,2}")
_DIGIT_GROUPS = re.compile(rf"{_START}[0-9]{{3,19}}(?:[ -][0-9]{{1,19}})*(?![0-9A-Za-z])")
_RESIDENT = re.compile(rf"{_START}[0-9]{{2}}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])( ?- ?| ?)[1-8][0-9]{{6}}{_END}")
_SSN = re.compile(rf"{_START}(?!000|666|9)[0-9]{{3}}([ .-]?)(?!00)[0-9]{{2}}\1(?!0000)[0-9]{{4}}{_END}")
_INTERNATIONAL = re.compile(r"(?<![0-9A-Za-z])\+[1-9][0-9]{0,14}(?:[ .-]?\([0-9]{1,4}\) ?[0-9]*|[ .-][0-9]{1,10}){0,5}")
_KOREAN_PHONE = re.compile(rf"{_START}\(?0[0-9]{{1,3}}\)?[ .-]?[0-9]{{3,4}}[ .-]?[0-9]{{4}}{_END}")
_AMERICAN_PHONE = re.compile(
    rf"{_START}(?:1[ .-])?(?:\([2-9][0-9]{{2}}\)|[2-9][0-9]{{2}})[ .-]?[0-9]{{3}}[ .-]?[0-9]{{4}}{_END}"
)
_DATED = re.compile(r"20[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]|1[5-9][0-9]{11}$")  # as order numbers and timestamps are

# A bare run of digits could be anything, so the words just before it decide.
_SAYS_ORDER = re.compile(
    r"(?:order|invoice|tracking|주문|송장)[\W_]{0,3}(?:no|id|number|번호)?[은는이가]?\W{0,4}$", re.I
)
_SAYS_ID = re.compile(r"ssn|social|resident|[rf]rn|주민|외국인", re.I)
_SAYS_PHONE = re.compile(r"phone|tel\b|call|mobile|cell|전화|연락|휴대", re.I)


class Detector:
    def __init__(self, guards: Guards) -> None:
        built_in = {"email": _emails, "national_id": _national_ids, "card": _cards, "phone": _phones}
        self._finders: list[Callable[[str], Iterator[Found]]] = [
            built_in[kind] for kind in built_in if kind in guards.mask
        ]
        self._patterns = {kind: patterns.Pattern(pattern) for kind, pattern in guards.mask_patterns.items()}

    def find(self, text: str) -> list[Found]:
        """The personal data in a text, in order and never overlapping: the earlier wins, then the longer."""
        plain = text.translate(_PLAIN) if _ODD_CHARACTER.search(text) else text
        plain = _JSON_ESCAPE.sub(lambda escape: "\n" * len(escape[0]), plain)  # or \n would join the value after it
        found = [each for finder in self._finders for each in finder(plain)]
        try:
            found += self._own_kinds(text)
        except patterns.Unfinished:
            return [Found(0, len(text), UNCHECKED, text)]
        kept: list[Found] = []
        for each in sorted(found, key=lambda each: (each.start, -each.end)):
            if not kept or kept[-1].end <= each.start:
                kept.append(each)
        return kept

    @patterns.one_budget()
    def _own_kinds(self, text: str) -> list[Found]:
        return [
            Found(match.start, match.end, kind, text[match.start : match.end])
            for kind, pattern in self._patterns.items()
            for match in pattern.find_all(text)
            if match.end > match.start
        ]


def _emails(text: str) -> Iterator[Found]:
    if "@" in text:
        for match in _EMAIL.finditer(text):
            yield Found(*match.span(), "email", match[0].lower())


def _national_ids(text: str) -> Iterator[Found]:
    for match in _RESIDENT.finditer(text):
        digits = _digits(match[0])
        # Numbers issued since October 2020 have no check digit, so its absence alone proves nothing.
        is_likely = match[1] or _SAYS_ID.search(_before(match)) or _has_resident_check_digit(digits)
        if is_likely and not _SAYS_ORDER.search(_before(match)):
            yield Found(*match.span(), "national_id", digits)
    for match in _SSN.finditer(text):
        if (match[1] or _SAYS_ID.search(_before(match))) and not _SAYS_ORDER.search(_before(match)):
            yield Found(*match.span(), "national_id", _digits(match[0]))


def _cards(text: str) -> Iterator[Found]:
    """Card numbers. One may sit among other numbers, such as its expiry date, so each run of whole groups is tried."""
    for run in _DIGIT_GROUPS.finditer(text):
        if (
            len(run[0]) < 13
            or _SAYS_ORDER.search(_before(run))
            or (run[0].isdigit() and _AMOUNT_ENDING.match(text, run.end()))
        ):
            continue
        groups = list(re.finditer("[0-9]+", run[0]))
        first = 0
        while first < len(groups):
            taken = next((count for count in (4, 5, 3, 2, 1) if _is_card(groups[first : first + count], count)), 0)
            if taken:
                start, end = run.start() + groups[first].start(), run.start() + groups[first + taken - 1].end()
                yield Found(start, end, "card", _digits(text[start:end]))
            first += taken or 1


def _is_card(groups: list[re.Match[str]], count: int) -> bool:
    sizes, digits = [len(group[0]) for group in groups], "".join(group[0] for group in groups)
    if len(groups) < count or not 13 <= len(digits) <= 19 or digits[0] == "0" or _DATED.match(digits):
        return False
    if count > 1 and (sizes[0] not in (4, 6, 8) or min(sizes[:-1]) < 4):
        return False
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0


def _phones(text: str) -> Iterator[Found]:
    for match in _INTERNATIONAL.finditer(text):
        if _SIGNED_AMOUNT.fullmatch(match[0]):
            continue
        ends = [group.end() for group in re.finditer("[0-9]+", match[0]) if group.end() > 8]
        tries = [(end, must_exist) for must_exist in (True, False) for end in reversed(ends)]
        for end, must_exist in tries:
            if number := _phone_number(match[0][:end], None, must_exist):
                yield Found(match.start(), match.start() + end, "phone", number)
                break
    for pattern, region in ((_KOREAN_PHONE, "KR"), (_AMERICAN_PHONE, "US")):
        for match in pattern.finditer(text):
            is_bare = match[0].isdigit()
            if _SAYS_ORDER.search(_before(match)) or (
                is_bare and region == "US" and not _SAYS_PHONE.search(_before(match))
            ):
                continue
            if number := _phone_number(match[0], region, must_exist=is_bare):
                is_unclosed = match[0].startswith("(") and ")" not in match[0]
                yield Found(match.start() + is_unclosed, match.end(), "phone", number)


def _phone_number(text: str, region: str | None, must_exist: bool) -> str | None:
    with suppress(phonenumbers.NumberParseException):
        number = phonenumbers.parse(text, region)
        if phonenumbers.is_valid_number(number) if must_exist else phonenumbers.is_possible_number(number):
            return f"+{number.country_code}{number.national_number}"
    return None


def _has_resident_check_digit(digits: str) -> bool:
    total = sum(
        int(digit) * weight for digit, weight in zip(digits, (2, 3, 4, 5, 6, 7, 8, 9, 2, 3, 4, 5), strict=False)
    )
    return ((11 if digits[6] < "5" else 13) - total % 11) % 10 == int(digits[12])


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - 30) : match.start()]


def _digits(text: str) -> str:
    return re.sub("[^0-9]", "", text)

"""Finds phone numbers. `phonenumbers` says which exist; spelling and nearby words tell them from other numbers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import phonenumbers
from phonenumbers import Leniency, PhoneNumberMatcher

from countersign.masking.surroundings import END, SAYS_ORDER, START, before, digits_of

Span = tuple[int, int, str]  # where a number is, and its one spelling

_ENOUGH_DIGITS = re.compile(r"[0-9](?:[ ()./-]{0,3}[0-9]){5}")
_EXTENSION = re.compile(r"(?: ?x|,? ?(?:ext\.?|extension|내선) ?)([0-9]{1,6})(?![0-9A-Za-z])", re.I)
_END = rf"(?:{END}|(?=(?i:{_EXTENSION.pattern})))"
_INTERNATIONAL = re.compile(
    r"(?<![0-9A-Za-z])(?:\(\+[1-9][0-9]{0,2}\) ?[0-9]*|\+[1-9][0-9]{0,14})"
    r"(?:[ .-]?\([0-9]{1,5}\) ?[0-9]*|(?: - |[ ./-])[0-9]{1,12}){0,6}"
)
_SIGNED_AMOUNT = re.compile(r"\+[0-9]+\.[0-9]{1,2}")
# Formats so distinctive that they count as phone numbers even if no such number exists.
_UNMISTAKABLE = {
    "KR": re.compile(rf"{START}\(?0[0-9]{{1,3}}\)?[ .-]?[0-9]{{3,4}}[ .-]?[0-9]{{4}}{_END}"),
    "US": re.compile(
        rf"{START}(?:(?:00)?1[ .-])?(?:\([2-9][0-9]{{2}}\)|[2-9][0-9]{{2}})[ .-]?[0-9]{{3}}[ .-]?[0-9]{{4}}{_END}"
    ),
}
_GROUPS = re.compile(
    rf"{START}(?<!\+)(?=[0-9 ()./-]{{7}})(?:\([0-9]{{1,6}}\) ?[0-9]*|[0-9]+)"
    rf"(?:[ -]?\([0-9]{{1,6}}\) ?[0-9]*|(?: [/-] |[ ./-])[0-9]+){{0,7}}(?<=[0-9]){_END}(?!:[0-9])"
)

_YEAR, _DAY = "(?:19|20)[0-9]{2}", "[0-3]?[0-9]"
_ANOTHER_KIND_OF_NUMBER = re.compile(
    rf"""(?:{_YEAR}([ ./-]){_DAY}\1{_DAY} | {_DAY}([ ./-]){_DAY}\2{_YEAR} | {_DAY}([./-]){_DAY}\3[0-9]{{2}}(?![./-]))
           (?![0-9]).*
       | 20[0-9]{{2}}(?:0[1-9]|1[0-2])[0-3][0-9].* | 1[5-9][0-9]{{8}}(?:[0-9]{{3}})?  # dated ids, and Unix times
       | (?:0|[1-9][0-9]*)\.[0-9]+ | [1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+ | [1-9][0-9 ]*000  # amounts
       | (?:(?:0|[12]?[1-9]?[0-9]|[12]0[0-9])\.){{3}}[0-9]{{1,3}}  # IP addresses""",
    re.VERBOSE,
)
_SAYS_PHONE = re.compile(
    r"(?:phone|(?<![a-z])(?:tel\b|call|cell)|mobile|fax|whatsapp|tél|tel[eé]fon|전화|연락|휴대|電話|电话|手机)"
    r"(?:(?:er)?[ _-]?id)?",
    re.I,
)
# Words that mark an id or an amount. Up to two other words may come between them and the number.
_SAYS_OTHERWISE = re.compile(
    r"(?:(?:(?<![a-z])(?:order|invoice|tracking|ticket|account|ref|reference|sku|serial|id|amount|total|price|balance"
    r"|refund|pay|paid|cost|charge|transfer|usd|eur|gbp|krw)(?:s|e?d)?|(?-i:[a-z]Ids?))(?![a-z])"
    r"|주문|송장|계좌|금액|합계|환불|결제|잔액)(?:[\W_]*[^\W\d]+){0,2}[\W\d_]*$|[#$€£¥₩₹] ?$",
    re.I,
)
# These come directly before the number, and so override an earlier "phone".
_NAMES_AN_ID = re.compile(r"(?:(?:(?<![a-z])(?:id|ref|sku|serial|ticket|account)|(?-i:[a-z]Id))\W{0,4}|#)$", re.I)
_NAMES_AN_AMOUNT = re.compile(r"(?:(?:amount|total|price|balance|금액|합계|잔액)[은는이가]?\W{0,4}|[$€£¥₩₹] ?)$", re.I)
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?: [0-9]{3})+")
_ROUND_AMOUNT = re.compile(r"[1-9][0-9]{3,4}000")  # the price of a phone, though Korea has a line 1599-0000
_UNIT = re.compile(r",[0-9]{2}(?![0-9])| ?(?:[€£¥₩₹%円元]|zł|kr\b|EUR|GBP|(?:dollar|euro|byte|row)s\b)|번? ?주문")
_AFTER_A_WORD = re.compile(r"(?:^|[^\W\d_](?:[.,!?]?\s+|[,;])|[가-힣])[\"'(]?$")


def phones_in(text: str, regions: Sequence[str]) -> Iterator[Span]:
    if not _ENOUGH_DIGITS.search(text):
        return
    plain = [*_international(text), *_unmistakable(text, regions)]
    for start, end, number in [*plain, *_national(text, regions, taken={end for _, end, _ in plain})]:
        if extension := _EXTENSION.match(text, end):
            end, number = extension.end(), f"{number}x{extension[1]}"
        yield start, end, number


def _international(text: str) -> Iterator[Span]:
    for match in _INTERNATIONAL.finditer(text):
        if _SIGNED_AMOUNT.fullmatch(match[0]):
            continue
        ends = [group.end() for group in re.finditer("[0-9]+", match[0]) if group.end() > 8]
        possible = [(end, number) for end in reversed(ends) if (number := _parsed(match[0][:end], None))]
        if possible:
            end, number = next((each for each in possible if phonenumbers.is_valid_number(each[1])), possible[0])
            yield match.start(), match.start() + end, _one_spelling(number)


def _unmistakable(text: str, regions: Sequence[str]) -> Iterator[Span]:
    for region in (region for region in _UNMISTAKABLE if region in regions):
        for match in _UNMISTAKABLE[region].finditer(text):
            is_mobile = len(match[0]) == 11 and match[0].startswith("01")  # in Korea, often a customer's id as well
            if SAYS_ORDER.search(before(text, match.start())) or (match[0].isdigit() and not is_mobile):
                continue
            number = _parsed(match[0].removeprefix("00") if region == "US" else match[0], region)
            if number and (not match[0].isdigit() or phonenumbers.is_valid_number(number)):
                is_unclosed = match[0].startswith("(") and ")" not in match[0]
                yield match.start() + is_unclosed, match.end(), _one_spelling(number)


def _national(text: str, regions: Sequence[str], taken: set[int]) -> Iterator[Span]:
    position = 0
    while run := _GROUPS.search(text, position):
        position = run.end()
        for start, end in _readings(text, run):
            if end not in taken and (number := _national_number(text, start, end, regions)):
                yield start, end, number
                position = end
                break


def _readings(text: str, run: re.Match[str]) -> Iterator[tuple[int, int]]:
    """Yield the spans that may be a phone number: the whole run, then parts that start with a 0 or a bracket."""
    yield run.span()
    if _THOUSANDS.fullmatch(run[0]):
        return
    parts = [(run.start() + part.start(), run.start() + part.end()) for part in re.finditer(r"\S+", run[0])]
    for start in (start for start, _ in parts if re.match(r"0[0-9]|\(", text[start : start + 2])):
        yield from ((start, end) for _, end in reversed(parts) if start + 8 < end and (start, end) != run.span())


def _national_number(text: str, start: int, end: int, regions: Sequence[str]) -> str | None:
    spelling, words = text[start:end], before(text, start)
    if not 7 <= len(digits_of(spelling)) <= 17 or (leniency := _leniency(spelling, words, text[end : end + 9])) is None:
        return None
    for region in regions:
        for match in PhoneNumberMatcher(spelling, region, leniency, max_tries=1):
            if match.raw_string == spelling:
                return _one_spelling(match.number)
    return None


def _leniency(spelling: str, words_before: str, after: str) -> int | None:
    """How exactly the digits must be grouped to count as a phone number. None if they never would."""
    if SAYS_ORDER.search(words_before) or _UNIT.match(after) or _ROUND_AMOUNT.fullmatch(spelling):
        return None
    is_other_kind = _ANOTHER_KIND_OF_NUMBER.fullmatch(spelling)
    if _is_called_a_phone(words_before):
        return None if is_other_kind and not spelling.isdigit() else Leniency.VALID
    if "(" in spelling or _EXTENSION.match(after):
        return Leniency.VALID
    length = len(digits_of(spelling))
    if is_other_kind or _NAMES_AN_ID.search(words_before):
        return None
    if spelling.startswith("0"):  # as no amount does
        return Leniency.VALID if length >= (8 if " " in spelling else 9) else None
    if _SAYS_OTHERWISE.search(words_before):
        return None
    if spelling.isdigit():  # after a key, the key would have said so
        return Leniency.VALID if length >= 10 and _AFTER_A_WORD.search(words_before) else None
    return Leniency.STRICT_GROUPING if length >= 9 or (length == 8 and "-" not in spelling) else None


def _is_called_a_phone(words_before: str) -> bool:
    *earlier, since = _SAYS_PHONE.split(words_before)
    since = since.rstrip("# ")  # as in "phone #"
    return bool(earlier) and not _NAMES_AN_ID.search(since) and not _NAMES_AN_AMOUNT.search(since)


def _parsed(text: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    """The number, if it has a length that its country uses."""
    with suppress(phonenumbers.NumberParseException):
        number = phonenumbers.parse(text, region)
        return number if phonenumbers.is_possible_number(number) else None
    return None


def _one_spelling(number: phonenumbers.PhoneNumber) -> str:
    return f"+{number.country_code}{number.national_number}"

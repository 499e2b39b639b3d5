"""Finds personal data in text. The patterns use ASCII boundaries, so a Korean particle after a value hides nothing."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from countersign.masking.cells import Finding, Table, personal_cells
from countersign.masking.phones import phones_in
from countersign.masking.surroundings import CURRENCY, END, SAYS_ORDER, START, before, digits_of
from countersign.settings.agent_file import Guards
from countersign.text import patterns
from countersign.text.tables import tables_in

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
# Shaped like an address, but a git remote, a login to a server, a package's version or a file's name.
_NO_ADDRESS = re.compile(
    r"git@|(?<=ssh://)|(?<=sftp://)|[^@]+@(?:[\w.-]+:(?:~|/(?!/)|[\w./-]{1,200}\.git\b)|v?[0-9]+\.[0-9]+\.[0-9]"
    r"|[\w-]+(?:\.[0-9]\w*)*(?:\.min)?\.(?:png|jpe?g|gif|svg|webp|avif|heic|ico|tiff?|bmp|pdf|mp4|css|[mc]?js|json"
    r"|ya?ml|html|txt|log|tgz|patch|service|socket|timer)(?![\w-]|\.[a-z]))",
    re.A | re.I,
)
_AMOUNT_ENDING = re.compile(rf"\.[0-9]{{1,2}}(?![0-9])|{CURRENCY}")
_DIGIT_GROUPS = re.compile(rf"{START}[0-9]{{3,19}}(?:[ -][0-9]{{1,19}})*(?![0-9A-Za-z])")
_RESIDENT = re.compile(rf"{START}[0-9]{{2}}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])( ?- ?| ?)[1-8][0-9]{{6}}{END}")
_SSN = re.compile(rf"{START}(?!000|666|9)[0-9]{{3}}([ .-]?)(?!00)[0-9]{{2}}\1(?!0000)[0-9]{{4}}{END}")
_DATED = re.compile(r"20[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]|1[5-9][0-9]{11}$")  # as order numbers and timestamps are

# A bare run of digits could be anything, so the words just before it decide.
_SAYS_ID = re.compile(r"ssn|social|resident|[rf]rn|주민|외국인", re.I)


class Detector:
    def __init__(self, guards: Guards) -> None:
        built_in: dict[str, Callable[[str], Iterator[Found]]] = {
            "email": _emails,
            "national_id": _national_ids,
            "card": _cards,
            "phone": partial(_phones, guards.phone_regions),
        }
        self._finders = [built_in[kind] for kind in built_in if kind in guards.mask]
        self._masks_cards = "card" in guards.mask
        self._patterns = {kind: patterns.Pattern(pattern) for kind, pattern in guards.mask_patterns.items()}

    def find(self, text: str, tables: Sequence[Table] = ()) -> list[Found]:
        """The personal data in a text, in order and never overlapping: the earlier wins, then the longer.

        A table's cell that is personal, given its heading, is found wherever it appears. Tables with `|` between their
        cells are recognized. Pass any others that the text spells out as `tables`.
        """
        plain = text.translate(_PLAIN) if _ODD_CHARACTER.search(text) else text
        plain = _JSON_ESCAPE.sub(lambda escape: "\n" * len(escape[0]), plain)  # or \n would join the value after it
        found = [each for finder in self._finders for each in finder(plain)]
        found += self._cells(text, [*tables, *tables_in(text)])
        try:
            found += self._own_kinds(text)
        except patterns.Unfinished:
            return [Found(0, len(text), UNCHECKED, text)]
        kept: list[Found] = []
        for each in sorted(found, key=lambda each: (each.start, -each.end)):
            if not kept or kept[-1].end <= each.start:
                kept.append(each)
        return kept

    def _cells(self, text: str, tables: Sequence[Table]) -> Iterator[Found]:
        personal = dict(each for table in tables for each in personal_cells(table, self._at_end, self._masks_cards))
        lengths = set(map(len, personal))
        for number in re.finditer(r"(?<![0-9])[0-9(+]", text) if personal else ():  # one pass, however many cells
            start = number.start()
            for end in (start + length for length in lengths if start + length <= len(text)):
                if (finding := personal.get(text[start:end])) and not "0" <= text[end : end + 1] <= "9":
                    yield Found(start, end, *finding)

    def _at_end(self, text: str) -> Finding | None:
        found = (each for finder in self._finders for each in finder(text) if each.end == len(text))
        return next(((each.kind, each.identity) for each in found), None)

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
            if not _NO_ADDRESS.match(text, match.start()):
                yield Found(*match.span(), "email", match[0].lower())


def _national_ids(text: str) -> Iterator[Found]:
    for match in _RESIDENT.finditer(text):
        digits = digits_of(match[0])
        # Numbers issued since October 2020 have no check digit, so its absence alone proves nothing.
        is_likely = match[1] or _SAYS_ID.search(before(text, match.start())) or _has_resident_check_digit(digits)
        if is_likely and not SAYS_ORDER.search(before(text, match.start())):
            yield Found(*match.span(), "national_id", digits)
    for match in _SSN.finditer(text):
        if (match[1] or _SAYS_ID.search(before(text, match.start()))) and not SAYS_ORDER.search(
            before(text, match.start())
        ):
            yield Found(*match.span(), "national_id", digits_of(match[0]))


def _cards(text: str) -> Iterator[Found]:
    """Card numbers. One may sit among other numbers, such as its expiry date, so each run of whole groups is tried."""
    for run in _DIGIT_GROUPS.finditer(text):
        if (
            len(run[0]) < 13
            or SAYS_ORDER.search(before(text, run.start()))
            or (run[0].isdigit() and _AMOUNT_ENDING.match(text, run.end()))
        ):
            continue
        groups = list(re.finditer("[0-9]+", run[0]))
        first = 0
        while first < len(groups):
            taken = next((count for count in (4, 5, 3, 2, 1) if _is_card(groups[first : first + count], count)), 0)
            if taken:
                start, end = run.start() + groups[first].start(), run.start() + groups[first + taken - 1].end()
                yield Found(start, end, "card", digits_of(text[start:end]))
            first += taken or 1


def _is_card(groups: list[re.Match[str]], count: int) -> bool:
    sizes, digits = [len(group[0]) for group in groups], "".join(group[0] for group in groups)
    if len(groups) < count or not 13 <= len(digits) <= 19 or digits[0] == "0" or _DATED.match(digits):
        return False
    if count > 1 and (sizes[0] not in (4, 6, 8) or min(sizes[:-1]) < 4):
        return False
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0


def _phones(regions: list[str], text: str) -> Iterator[Found]:
    return (Found(start, end, "phone", number) for start, end, number in phones_in(text, regions))


def _has_resident_check_digit(digits: str) -> bool:
    total = sum(
        int(digit) * weight for digit, weight in zip(digits, (2, 3, 4, 5, 6, 7, 8, 9, 2, 3, 4, 5), strict=False)
    )
    return ((11 if digits[6] < "5" else 13) - total % 11) % 10 == int(digits[12])

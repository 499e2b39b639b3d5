"""Finds personal data in table cells, using the headings and allowing for how spreadsheets alter numbers."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from countersign.masking.surroundings import digits_of

Table = Sequence[Sequence[str]]
Label = Literal["phone", "national_id", "card", "other"]
Finding = tuple[str, str]  # a kind, and an identity
FindIn = Callable[[str], Finding | None]  # the personal data that a text ends with

LONGEST_HEADING = 40
_NUMBER = re.compile(r"[0-9(+][0-9 (),.+-]{6,24}")
_LABELS: dict[Label, str] = {
    "national_id": r"ssn|social|resident|\b[rf]rn\b|주민|외국인",
    "other": r"amount|total|price|cost|balance|revenue|sales|bytes|금액|합계|가격|단가|잔액|매출|요금",
    "phone": r"phone|mobile|\b(?:tel|cell|fax|contact|h\.?p)\b|whatsapp|전화|연락|휴대|핸드폰|팩스",
    "card": r"card|\b(?:pan|cc)\b|카드",
}
_SAYS_REFERENCE = re.compile(r"order|invoice|tracking|ticket|account|sku|serial|(?<![a-z])id\b|주문|송장|계좌", re.I)
_ROUND_OR_A_TIME = re.compile(r"[0-9]*000|1[5-9][0-9]{8}(?:[0-9]{3})?|20[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]+")
_ROUNDED_CARD = re.compile(r"[2-6][0-9]{14}0{1,4}")  # Excel keeps 15 digits, so the check digit is lost


def personal_cells(table: Table, find_in: FindIn, masks_cards: bool) -> Iterator[tuple[str, Finding]]:
    """Each cell that is a personal number, given the headings above it and the label to its left."""
    headings: dict[int, Label] = {}
    for row in table:
        beside: Label | None = None
        is_header = _may_be_a_header(row)
        for column, cell in enumerate(map(str.strip, row)):
            if _NUMBER.fullmatch(cell):
                label = headings.get(column) or beside
                if found := _personal(cell, label, find_in, masks_cards):
                    yield cell, found
            said = _label_of(cell)
            beside = said if said != "other" else None
            # Only a header turns masking off for a column. A title, or a cell that says "see order", does not.
            if said and (said != "other" or (is_header and column not in headings)):
                headings[column] = said


def _may_be_a_header(row: Sequence[str]) -> bool:
    filled = [cell.strip() for cell in row if cell.strip()]
    return len(filled) > 1 and not any(cell[0].isdigit() and len(digits_of(cell)) > 4 for cell in filled)


def _label_of(cell: str) -> Label | None:
    """Classify a heading by its last keyword: a "sales phone" is a phone, and a "phone price" is not."""
    if len(cell) > LONGEST_HEADING:
        return None
    said = {word.end(): label for label, words in _LABELS.items() for word in re.finditer(words, cell, re.I)}
    if said:
        return said[max(said)]
    return "other" if _SAYS_REFERENCE.search(cell) else None


def _personal(cell: str, label: Label | None, find_in: FindIn, masks_cards: bool) -> Finding | None:
    if label == "other":
        return None
    digits, is_bare = digits_of(cell), cell.replace(",", "").isdigit()
    spelling = digits if is_bare else cell
    if masks_cards and _ROUNDED_CARD.fullmatch(digits) and "." not in cell and not digits.endswith("0" * 6):
        return "card", digits
    readings = [spelling]
    if label == "national_id":  # a number has lost its leading zeros
        readings += [f"ssn {each}" for each in (spelling, spelling.zfill(9), spelling.zfill(13))]
    if label == "phone" or (cell.isdigit() and len(cell) >= 10 and not _ROUND_OR_A_TIME.fullmatch(cell)):
        readings += [f"phone {prefix}{spelling}" for prefix in (("0", "", "+") if is_bare else ("",))]
    return next(filter(None, map(find_in, readings)), None)

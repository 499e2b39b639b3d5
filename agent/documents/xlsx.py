"""Reads an Excel workbook as text, sheet by sheet, formatting each cell so that it keeps its meaning."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO
from typing import Any

from openpyxl import load_workbook

from agent.documents.document import Document

NOT_CALCULATED = "[A formula with no saved result]"

_BRACKETS = re.compile(r"\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].")  # a currency, or a colour, a condition or padding
_QUOTED = re.compile(r'"([^"]*)"|\\(.)')
_CONDITION = re.compile(r"\[(<=?)([0-9]+)\]")
_DIGIT_TEMPLATE = re.compile(r"[^0#?.,%]*[0#][^?.,%/]*(?<!E[+-]0)(?<!E[+-]00)")
_NUMBER = re.compile(r"General|[0#?][0#?,./ ]*(?<! )(?:E[+-]0+)?|@", re.I)


def read(data: bytes, document: Document) -> None:
    # The library gives either a formula or its saved result, and both are needed to tell that a result is missing.
    results, formulas = (load_workbook(BytesIO(data), read_only=True, data_only=each) for each in (True, False))
    for sheet, twin in zip(results.worksheets, formulas.worksheets, strict=True):
        sheet.reset_dimensions()  # some programs write too small a range
        twin.reset_dimensions()
        document.add(f"[Sheet: {sheet.title}{'' if sheet.sheet_state == 'visible' else ' (hidden)'}]")
        document.add_table(map(_text_of, row, written) for row, written in zip(sheet.rows, twin.rows, strict=True))


def _text_of(cell: Any, written: Any) -> str:
    if cell.value is None:  # a formula whose result is an empty text has the type `str`
        return NOT_CALCULATED if written.data_type == "f" and cell.data_type == "n" else ""
    return spelt(cell.value, cell.number_format or "General")


def spelt(value: object, number_format: str) -> str:
    """Format a cell's value as text.

    Dates are ISO 8601. A number keeps its zeros, separators and unit, but is not rounded to the digits that the cell
    displays.
    """
    match value:
        case bool():
            return str(value).upper()
        case datetime():
            return str(value.date() if value.time() == time() else value)
        case date() | time():
            return str(value)
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case int():
            return _number(Decimal(value), number_format)
        case float():
            return _number(Decimal(f"{value:.15g}"), number_format)  # Excel's own precision
    return str(value)


def _number(number: Decimal, number_format: str) -> str:
    section, *others = number_format.split(";")
    limit = _CONDITION.search(section)
    if limit and others and number >= int(limit[2]) + (limit[1] == "<="):  # as in the formats for phone numbers
        section = others[0]
    section = _BRACKETS.sub(lambda found: f'"{found[1]}"' if found[1] else "", section)
    plain = _QUOTED.sub(lambda found: found[1] or found[2] or "", section).strip()
    if _DIGIT_TEMPLATE.fullmatch(plain) and number >= 0 and number == number.to_integral_value():
        return _fill(plain, str(int(number)))
    if "%" in _QUOTED.sub("", section):
        number = number.scaleb(2)
    digits = f"{number:,f}" if re.search("[#0],[#0]", plain) else f"{number:f}"
    places = _NUMBER.search(plain)
    if not places or places[0].endswith(","):  # shown in thousands or millions, so its unit would be wrong here
        return digits
    return f"{plain[: places.start()]}{digits}{plain[places.end() :]}"


def _fill(template: str, digits: str) -> str:
    """Put digits into a format such as 000-0000-0000, from the right. The first place takes any that are left over."""
    first = min(index for index, mark in enumerate(template) if mark in "0#")
    filled = list(template)
    for index in reversed(range(first, len(template))):
        if template[index] in "0#":
            cut = 0 if index == first else -1
            filled[index], digits = digits[cut:] or template[index].strip("#"), digits[:cut]
    return "".join(filled)

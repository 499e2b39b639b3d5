"""Tables as text: a line for each row, with `|` around its cells."""

import re
from collections.abc import Iterable
from itertools import groupby

_BORDER = re.compile(r"(?<!\\)\|")


def cells_of(row: Iterable[str]) -> list[str]:
    """Each cell on one line, without the empty cells at the row's end."""
    cells = [" ".join(cell.split()) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def row_line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def tables_in(text: str) -> list[list[list[str]]]:
    """The tables that a text holds in this form, including those in a quotation."""
    if "|" not in text:
        return []
    lines = (line.lstrip("> ").rstrip() for line in text.splitlines())
    return [
        [[cell.strip() for cell in _BORDER.split(line[1:-1])] for line in rows]
        for is_table, rows in groupby(lines, lambda line: line.startswith("|") and line.endswith("|"))
        if is_table
    ]

"""A document as text, and the ways in which reading one fails."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from countersign.text.tables import cells_of, row_line

Format = Literal["pdf", "xlsx", "docx"]
Fault = Literal["too_long", "too_heavy", "unpacks_too_large", "encrypted", "scanned", "broken"]

PICTURE = "[A picture, which you cannot see]"


class Unreadable(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


@dataclass(repr=False)
class Document:
    """The text extracted from a document. It is never truncated: exceeding `room` characters raises `Unreadable`."""

    room: int
    lines: list[str] = field(default_factory=list)
    tables: list[list[list[str]]] = field(default_factory=list)  # the cells again, so that masking can see headings
    scanned_pages: list[int] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def add(self, line: str) -> None:
        self.room -= len(line) + 1
        if self.room < -1:
            raise Unreadable("too_long")
        self.lines.append(line)

    def add_table(self, rows: Iterable[Iterable[str]]) -> None:
        """A line for each row that is not empty, with `|` between its cells."""
        self.tables.append(table := [])
        for row in rows:
            if cells := cells_of(row):
                self.add(row_line(cells))
                table.append(cells)

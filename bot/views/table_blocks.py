"""Rows of rich text as Slack's `table` blocks, or as labelled lines where no table can hold them."""

import json
from collections.abc import Iterator

from bot.views.blocks import Block, rich, rich_text, spans

MAX_ROWS = 100
MAX_COLUMNS = 20

Cell = list[Block]  # rich text elements


def table_parts(heading: list[Cell], rows: list[list[Cell]], alignments: list[str], room: int) -> list[Block]:
    """Tables of at most `room` characters of JSON, each with the heading.

    With too many columns, or a row that fits no table, the result is a rich text section for each row instead.
    """
    top = [_cell(cell) for cell in heading]
    settings = [{"align": alignment, "is_wrapped": True} for alignment in alignments]
    empty = {"type": "table", "column_settings": settings, "rows": [top]}
    body = [[_cell(cell) for cell in row] for row in rows]
    room -= json_size(empty)
    if len(heading) > MAX_COLUMNS or max(map(json_size, body), default=0) > room:
        return list(_labelled_lines(heading, rows))
    pages, left = [[top]], room
    for row in body:
        if len(pages[-1]) == MAX_ROWS or json_size(row) > left:
            pages.append([top])
            left = room
        pages[-1].append(row)
        left -= json_size(row)
    return [empty | {"rows": page} for page in pages]


def json_size(value: Block | list[Block]) -> int:
    """The characters that a value adds to a JSON list."""
    return len(json.dumps(value, ensure_ascii=False)) + 2


def _cell(elements: Cell) -> Block:
    """Render a table cell.

    A plain one is sent as `raw_text`, which is a third of the size. Slack refuses an empty one, so it gets a space.
    """
    if all(element.keys() == {"type", "text"} for element in elements):
        return {"type": "raw_text", "text": "".join(element["text"] for element in elements) or " "}
    return rich_text(rich("section", elements))


def _labelled_lines(heading: list[Cell], rows: list[list[Cell]]) -> Iterator[Block]:
    """A `heading: value` line for each cell. Past the first row, empty cells are left out."""
    blank: list[Cell] = [[] for _ in heading]
    for index, row in enumerate(rows or [blank]):
        lines = [[*label, *spans(": "), *cell] for label, cell in zip(heading, row, strict=True) if cell or not index]
        yield rich("section", [element for line in lines for element in (*spans("\n"), *line)][1:])

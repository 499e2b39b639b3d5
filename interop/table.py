"""Markdown tables, as printed and as `interop/README.md` has them. A cell's key is (table, row, column)."""

import itertools
from pathlib import Path

PAGE = Path(__file__).with_name("README.md")


def documented():
    """A table's name is its first heading. Bold is only emphasis."""
    page = PAGE.read_text(encoding="utf-8").partition("## The method")[0]
    cells, lines = {}, page.replace("**", "").splitlines()
    for is_table, block in itertools.groupby(lines, lambda line: line.startswith("|")):
        if is_table:
            (table, *columns), _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in block)
            for row, *values in rows:
                cells |= {(table, row, column): value for column, value in zip(columns, values, strict=True)}
    return cells


def drawn(cells):
    lines = []
    for table in dict.fromkeys(key[0] for key in cells):
        rows, columns = (dict.fromkeys(key[part] for key in cells if key[0] == table) for part in (1, 2))
        grid = [[table, *columns], *([row, *(cells[table, row, column] for column in columns)] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        grid.insert(1, ["-" * width for width in widths])
        lines += ["", *(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in grid)]
    return "\n".join(lines)

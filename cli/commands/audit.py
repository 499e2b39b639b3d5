"""`countersign audit`: every event, as JSON lines or CSV."""

import csv
import json
import sys
from contextlib import aclosing
from datetime import datetime
from typing import TextIO

from cli.options import parse_since
from cli.resources import open_database
from countersign.db.database import Database
from countersign.records.audit import FIELDS, audit_trail


async def audit(since: str, as_csv: bool) -> None:
    start = parse_since(since)
    with _utf8_stdout() as out:
        async with open_database() as database:
            await export(database, start, as_csv, out)


async def export(database: Database, since: datetime, as_csv: bool, out: TextIO) -> None:
    table = csv.writer(out, quoting=csv.QUOTE_ALL)
    if as_csv:
        out.write("\ufeff")  # without it, Excel reads Korean as another encoding
        table.writerow(FIELDS)
    async with aclosing(audit_trail(database, since)) as events:
        async for event in events:
            if as_csv:
                table.writerow(map(_cell, event.values()))
            else:
                print(json.dumps(event, ensure_ascii=False), file=out)


def _utf8_stdout() -> TextIO:
    """Standard output as UTF-8 with line ends left alone, whatever the locale."""
    return open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False)


def _cell(value: object) -> str:
    """A value as a CSV cell, escaped against formula injection."""
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "'" + text if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text.startswith(("\t", "\r")) else text

"""The sample company's SQLite file, which several server processes may share."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from platformdirs import user_data_dir


def location() -> Path:
    folder = os.environ.get("COUNTERSIGN_DATA") or user_data_dir("countersign")
    return Path(os.environ.get("COUNTERSIGN_SAMPLE_DB") or Path(folder, "sample-company.sqlite3")).expanduser()


@cache
def database() -> sqlite3.Connection:
    path = location()
    if not path.exists():
        _create(path)
    connection = sqlite3.connect(path, timeout=30, isolation_level=None)
    connection.row_factory = sqlite3.Row
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def query(sql: str, *values: object) -> list[dict[str, Any]]:
    return [dict(row) for row in database().execute(sql, values)]


def _create(path: Path) -> None:
    """Build the file aside and link it in, so that servers starting together all see one whole database."""
    path.parent.mkdir(parents=True, exist_ok=True)
    script = files("mcp_server").joinpath("company.sql").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with closing(sqlite3.connect(draft)) as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {script} COMMIT;")
        with suppress(FileExistsError):
            path.hardlink_to(draft)

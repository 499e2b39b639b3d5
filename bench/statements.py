"""The SQL statements that Postgres itself logs while some work is done."""

import re
from contextlib import asynccontextmanager
from pathlib import Path

_LOGGED = re.compile(r"^(\S*) LOG:  (?:statement|execute [^:]*): (.*(?:\n\t.*)*)", re.MULTILINE)


@asynccontextmanager
async def statements_of(cluster, application):
    """A list, filled as the block ends, of those on connections that were opened with this `PGAPPNAME`."""
    (row,) = await cluster.sql("SHOW data_directory")
    log, statements = Path(row["data_directory"]) / "log", []
    await _set(cluster, log_line_prefix="%a ", log_parameter_max_length="0", log_statement="all")
    start = log.stat().st_size
    yield statements
    logged = log.read_bytes()[start:].decode(errors="replace")
    await _set(cluster, log_statement="none")
    statements += [" ".join(text.split()) for name, text in _LOGGED.findall(logged) if name == application]


async def _set(cluster, **settings):
    for name, value in settings.items():
        await cluster.sql(f"ALTER SYSTEM SET {name} = '{value}'")
    await cluster.sql("SELECT pg_reload_conf()")
    await cluster.sql("SELECT pg_sleep(0.1)")  # for every backend to hear of it

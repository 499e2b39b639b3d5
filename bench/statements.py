"""The SQL statements that Postgres itself logs while some work is done."""

import re
from contextlib import asynccontextmanager

_LOGGED = re.compile(r"^(\S*) LOG:  (?:statement|execute [^:]*): (.*(?:\n\t.*)*)", re.MULTILINE)


@asynccontextmanager
async def statements_of(cluster, application):
    """A list, filled as the block ends, of those on connections that were opened with this `PGAPPNAME`."""
    statements = []
    await _set(cluster, log_line_prefix="%a ", log_parameter_max_length="0", log_statement="all")
    (log,) = await cluster.sql("SELECT size FROM pg_stat_file('log')")  # in the embedded Postgres's data folder
    yield statements
    (new,) = await cluster.sql("SELECT pg_read_binary_file('log', %s, 1e9::bigint) AS log", log["size"])
    logged = new["log"].decode(errors="replace")
    await _set(cluster, log_statement="none")
    statements += [" ".join(text.split()) for name, text in _LOGGED.findall(logged) if name == application]


async def _set(cluster, **settings):
    for name, value in settings.items():
        await cluster.sql(f"ALTER SYSTEM SET {name} = '{value}'")
    await cluster.sql("SELECT pg_reload_conf()")
    await cluster.sql("SELECT pg_sleep(0.1)")  # for every backend to hear of it

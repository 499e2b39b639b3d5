"""The shop's Postgres: a server of its own, apart from the bot's, which starts at the first statement.

No statement of a caller runs as a superuser, so none can touch a file, start a program or open a connection.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, Literal

import psycopg
from mcp.server.fastmcp.exceptions import ToolError
from psycopg.rows import dict_row

LONGEST_SECONDS = 5.0
Role = Literal["reader", "writer"]

_ROLES = """
    CREATE ROLE reader LOGIN;
    CREATE ROLE writer LOGIN;
    ALTER ROLE reader SET default_transaction_read_only = on;
    REVOKE ALL ON DATABASE postgres, template1 FROM PUBLIC;
    GRANT CONNECT ON DATABASE postgres TO reader, writer;
    GRANT CREATE ON SCHEMA public TO writer;
    ALTER DEFAULT PRIVILEGES FOR ROLE writer GRANT SELECT ON TABLES TO reader;
    SET LOCAL ROLE writer;
    SET LOCAL search_path = public;
"""


class Shop:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running = ExitStack()

    def close(self) -> None:
        """Wait until the keeper has let go of the server."""
        self._running.close()

    @contextmanager
    def connect(self, role: Role) -> Iterator[psycopg.Connection[dict[str, Any]]]:
        """One transaction. It logs in as the role, since RESET ROLE would undo a SET ROLE."""
        try:
            with psycopg.connect(self._url, user=role, row_factory=dict_row) as connection:
                # A statement can turn statement_timeout off, and catch a cancellation.
                timer = threading.Timer(LONGEST_SECONDS, self._end, [connection.info.backend_pid])
                timer.start()
                try:
                    yield connection
                    connection.commit()  # a deferred trigger runs here, so the timer covers it
                finally:
                    timer.cancel()
        except psycopg.errors.AdminShutdown:
            raise ToolError(f"The statement was stopped. It may take {LONGEST_SECONDS:g} seconds at most.") from None
        except psycopg.Error as error:
            raise ToolError(f"Postgres says: {error.diag.message_primary or error}") from None

    def _end(self, backend: int) -> None:
        with _as_superuser(self._url) as connection:
            connection.execute("SELECT pg_terminate_backend(%s)", [backend])

    @cached_property
    def _url(self) -> str:
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-P", "-W", "ignore", "-m", f"{__package__}.keeper", str(self._folder)]
        keeper = self._running.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, text=True, start_new_session=True))
        url: str = keeper.stdout.readline().strip() if keeper.stdout else ""
        if not url:
            raise ToolError(f"The sample's Postgres did not start. See {self._folder / 'log'}.")
        with _as_superuser(url) as connection:
            connection.execute("SELECT pg_advisory_xact_lock(1)")
            if not connection.execute("SELECT FROM pg_roles WHERE rolname = 'writer'").rowcount:
                connection.execute(_ROLES + files(__package__).joinpath("shop.sql").read_text(encoding="utf-8"))
        return url


def _as_superuser(url: str) -> psycopg.Connection:
    """Blind to `public`, where `writer` could leave a function that is named like one of Postgres's own."""
    return psycopg.connect(url, options="-c search_path=pg_catalog")

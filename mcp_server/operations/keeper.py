"""Keeps a Postgres running until standard input closes, which it does even if the MCP server is killed."""

import sys
from contextlib import suppress
from pathlib import Path

from countersign.db.embedded import embedded_postgres

if __name__ == "__main__":
    # Keepers share the server, and the last to leave stops it.
    with embedded_postgres(Path(sys.argv[1]).parent) as url, suppress(BrokenPipeError):
        print(url, flush=True)
        sys.stdin.read()

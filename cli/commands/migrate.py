"""`countersign migrate`: brings the database's schema up to this release, without starting the bot."""

import logging
import sys
import time

from cli.errors import explained
from cli.resources import database_of
from cli.server.langgraph_setup import set_up_langgraph
from cli.server.logs import set_up_logs
from countersign.db.database import Database
from countersign.db.replicas import STARTING_SECONDS
from countersign.settings.environment import load_settings
from countersign.settings.errors import UsageError

PATIENCE_SECONDS = STARTING_SECONDS + 5  # enough for a replica that has crashed, or is stopping, to be gone


async def migrate() -> None:
    set_up_logs(logging.ERROR)
    give_up_at = None

    async def wait_or_give_up() -> None:
        nonlocal give_up_at
        if give_up_at is None:
            give_up_at = time.monotonic() + PATIENCE_SECONDS
            print(f"An older replica is alive. Waiting up to {PATIENCE_SECONDS} s for it to stop.", file=sys.stderr)
        if time.monotonic() >= give_up_at:
            raise UsageError(
                "A replica of an older release still uses this database, so nothing was changed. Stop every old "
                "replica and try again. Or just deploy: `countersign run` migrates once they have gone."
            )

    with explained(), database_of(load_settings()) as url:
        database = Database(url, size=2)
        applied = await database.migrate(wait_or_give_up)
        async with database:
            await set_up_langgraph(database, has_model=False)
    print("\n".join([*(f"Applied {name}" for name in applied), "The database is up to date."]))

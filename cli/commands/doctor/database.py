"""The doctor's check of Postgres. It makes no table."""

import psycopg

from cli.commands.doctor.diagnosis import Diagnosis, failed, passed
from cli.errors import explained
from cli.resources import database_of
from countersign.db.database import Database, Transaction
from countersign.db.pooler import demand_own_sessions
from countersign.settings.environment import Settings
from countersign.settings.errors import UsageError


async def examine_database(settings: Settings) -> Diagnosis:
    try:
        with explained(), database_of(settings) as url:
            async with await Database(url).connect() as one, await Database(url).connect() as other:
                await demand_own_sessions(one, other)
                may_create = await Transaction(one).rows(
                    "SELECT WHERE has_schema_privilege(current_schema(), 'CREATE')"
                )
    except (UsageError, psycopg.Error) as error:
        return failed("Database", str(error))
    if not may_create:
        return failed("Database", "Its user cannot create tables. Grant it CREATE on the schema.")
    return passed("Database", "" if settings.database_url else f"embedded, in {settings.countersign_data}")

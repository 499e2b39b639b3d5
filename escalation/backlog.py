"""When thousands of deadlines pass together, the ledger comes first and their cards follow."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import LiteralString

from psycopg.rows import DictRow

from countersign.db.database import Parameters, Session
from countersign.db.job import Job

POSTPONED_SECONDS = 30


class Backlog(Session):
    """The database, but the cards of what is saved through it wait. Emails and pages do not."""

    def __init__(self, database: Session) -> None:
        self._database = database

    async def rows(self, query: LiteralString, parameters: Parameters | None = None) -> list[DictRow]:
        return await self._database.rows(query, parameters)

    async def write(self, query: LiteralString, parameters: Parameters, jobs: Iterable[Job]) -> bool:
        jobs = [replace(job, postponed=POSTPONED_SECONDS) if job.task == "show" else job for job in jobs]
        return await self._database.write(query, parameters, jobs)

    def _on_commit(self, call: Callable[[], None]) -> None:
        self._database._on_commit(call)

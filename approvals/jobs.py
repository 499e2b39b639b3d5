"""The jobs that follow from a change. Each carries ids alone, and is safe to run twice."""

from collections.abc import Iterable
from dataclasses import dataclass

from psycopg.types.json import Json

from approvals.database import Session

# Apart, so that a slow model never delays a card, and a dead mail server delays neither.
QUEUES = {
    "advance": "agent",  # carry a conversation forward
    "show": "slack",  # bring an action's cards and notices up to date
    "speak": "slack",  # send what the outbox holds for an audience
    "propose": "slack",  # bring the card of a proposed step up in autonomy up to date
    "home": "slack",  # draw a person's App Home
    "email": "email",
    "page": "pager",
}


@dataclass(frozen=True)
class Job:
    task: str
    ids: tuple[str | int, ...]


def job(task: str, *ids: str | int) -> Job:
    return Job(task, ids)


def as_json(jobs: Iterable[Job]) -> Json:
    """The argument of the SQL function `enqueue`."""
    return Json(
        [{"queue": QUEUES[job.task], "task": job.task, "args": {"ids": job.ids}} for job in dict.fromkeys(jobs)]
    )


async def enqueue(session: Session, jobs: list[Job]) -> None:
    if jobs:
        await session.rows("SELECT enqueue(%(jobs)s)", {"jobs": as_json(jobs)})


class TryLater(Exception):
    """Something outside is down or busy. The job runs again, after `seconds` if it said how long to wait."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds

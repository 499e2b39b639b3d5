"""The table `screens`: who recently opened Home or clicked in `pending`, so that their view can be kept up to date.

Slack never says when someone leaves a view, so each is followed for a fixed time.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from countersign.db.database import Session
from countersign.db.job import job
from countersign.ledger.action import Action

FOLLOWED_FOR = timedelta(minutes=30)  # as long as Slack lets a clicked message be replaced
MOST_AT_ONCE = 25  # Slack draws about 100 Homes a minute


@dataclass(frozen=True)
class Screen:
    person: str
    skip: int
    is_stale: bool
    list_url: str | None
    clicked: int | None


async def turn_to(session: Session, person: str, skip: int, now: datetime) -> None:
    await session.write(
        """WITH turned AS (
               INSERT INTO screens (person, seen_at, skip) VALUES (%(person)s, %(now)s, %(skip)s)
               ON CONFLICT (person) DO UPDATE SET seen_at = excluded.seen_at, skip = excluded.skip
           ) SELECT enqueue(%(jobs)s)""",
        {"person": person, "now": now, "skip": skip},
        [job("home", person, skip)],
    )


async def note_click(session: Session, person: str, action_id: int, list_url: str | None, now: datetime) -> None:
    await session.rows(
        """INSERT INTO screens (person, seen_at, list_url, clicked) VALUES (%(person)s, %(now)s, %(url)s, %(id)s)
           ON CONFLICT (person)
           DO UPDATE SET seen_at = excluded.seen_at, list_url = excluded.list_url, clicked = excluded.clicked""",
        {"person": person, "now": now, "url": list_url, "id": action_id},
    )


async def begin_drawing(session: Session, person: str) -> int:
    """Mark a person's Home as up to date, and return their page's offset. Any later change queues a new job."""
    rows = await session.rows(
        "UPDATE screens SET is_stale = false WHERE person = %(it)s RETURNING skip", {"it": person}
    )
    return int(rows[0]["skip"]) if rows else 0


async def followed(session: Session, now: datetime, people: Collection[str] | None = None) -> list[Screen]:
    """Return the recently viewed screens of these people, or of everyone, the latest first."""
    rows = await session.rows(
        """SELECT person, skip, is_stale, list_url, clicked FROM screens
           WHERE seen_at > %(since)s AND (%(people)s::text[] IS NULL OR person = ANY(%(people)s))
           ORDER BY seen_at DESC LIMIT %(most)s""",
        {"since": now - FOLLOWED_FOR, "people": None if people is None else list(people), "most": MOST_AT_ONCE},
    )
    return [Screen(**row) for row in rows]


async def redraw(session: Session, screens: list[Screen]) -> None:
    """Queue a job to redraw each Home. Each has at most one job waiting, however many requests change meanwhile."""
    if fresh := sorted(screen.person for screen in screens if not screen.is_stale):
        await session.write(
            """WITH marked AS (
                   UPDATE screens SET is_stale = true WHERE person IN (
                       SELECT person FROM screens WHERE person = ANY(%(people)s) ORDER BY person FOR UPDATE)
               ) SELECT enqueue(%(jobs)s)""",
            {"people": fresh},
            [job("home", person, 0) for person in fresh],
        )


def concerned_by(action: Action) -> set[str]:
    """The people whose Home may show it."""
    people = {
        action.requester,
        *action.delivery.places,
        *action.approval.editors,
        *(vote.by for vote in action.approvers),
    }
    people.update(user for review in action.approval.reviews for user in review.deciders)
    people.update(user for glass in action.approval.broken_glass for user in glass.judges)
    return people | ({action.outcome.by} if action.outcome else set())

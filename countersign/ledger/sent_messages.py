"""The record of what was sent outside, which makes sending idempotent: a repeated job sends nothing twice."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from psycopg.types.json import Json
from pydantic import TypeAdapter

from countersign.db.database import Session
from countersign.db.job import TryLater
from countersign.ledger.action import Action
from countersign.ledger.store import FIELDS, as_action


@dataclass
class Post:
    key: str
    channel: str
    tried_at: datetime
    ts: str | None = None  # None while we do not know whether it arrived
    digest: str = ""  # of what it shows now
    error: str = ""  # why it will not be tried again
    tries: int = 0  # counted for mail and pages


_BY_KEY = TypeAdapter(dict[str, Post])
_SAVE = """
    INSERT INTO posts (subject, key, channel, tried_at, ts, digest, error, tries)
    SELECT %(subject)s, * FROM json_to_recordset(%(rows)s)
        AS post(key text, channel text, tried_at timestamptz, ts text, digest text, error text, tries int)
    ON CONFLICT (subject, key) DO UPDATE
    SET channel = excluded.channel, ts = excluded.ts, digest = excluded.digest, error = excluded.error,
        tries = excluded.tries"""


@dataclass
class Batch:
    """One job's messages about one subject. Hold the subject's lock."""

    session: Session
    subject: str
    posts: dict[str, Post]  # by key
    delays: list[TryLater] = field(default_factory=list)

    def is_settled(self, key: str) -> bool:
        """It has arrived, or never will."""
        return key in self.posts and bool(self.posts[key].ts or self.posts[key].error)

    async def save(self, keys: Iterable[str]) -> None:
        posts = (self.posts[key] for key in keys)
        if rows := [vars(post) | {"tried_at": post.tried_at.isoformat()} for post in posts]:
            await self.session.rows(_SAVE, {"subject": self.subject, "rows": Json(rows)})

    async def forget(self, keys: list[str]) -> None:
        """So that they can be sent anew."""
        await self.session.rows(
            "DELETE FROM posts WHERE subject = %(subject)s AND key = ANY(%(keys)s)",
            {"subject": self.subject, "keys": keys},
        )
        for key in keys:
            del self.posts[key]

    def finish(self) -> None:
        """Raised last, so that one message's trouble holds up no other."""
        if self.delays:
            raise min(self.delays, key=lambda delay: delay.seconds or 0)


async def load(session: Session, subject: str) -> Batch:
    rows = await session.rows(
        "SELECT key, channel, tried_at, ts, digest, error, tries FROM posts WHERE subject = %(subject)s",
        {"subject": subject},
    )
    return Batch(session, subject, {row["key"]: Post(**row) for row in rows})


async def load_with_action(session: Session, action_id: int, subject: str) -> tuple[Action, Batch, bool]:
    """In one trip. The last says whether its conversation has any reply that names requests."""
    (row,) = await session.rows(
        f"""SELECT {FIELDS}, (SELECT json_object_agg(key, posts) FROM posts WHERE subject = %(subject)s) AS posts,
                   EXISTS (SELECT FROM outbox WHERE audience = conversation AND kind = 'held') AS has_held
            FROM actions WHERE id = %(id)s""",
        {"id": action_id, "subject": subject},
    )
    return as_action(row), Batch(session, subject, _BY_KEY.validate_python(row["posts"] or {})), row["has_held"]

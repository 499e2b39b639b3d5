"""The record of what was sent outside, which keeps a repeated job from sending it twice."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Json
from pydantic import TypeAdapter

from countersign.db.database import Session
from countersign.ledger.action import Action, ref_of
from countersign.ledger.store import as_action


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


async def load(session: Session, subject: str) -> dict[str, Post]:
    rows = await session.rows(
        "SELECT key, channel, tried_at, ts, digest, error, tries FROM posts WHERE subject = %(subject)s",
        {"subject": subject},
    )
    return {row["key"]: Post(**row) for row in rows}


async def load_with_action(session: Session, action_id: int) -> tuple[Action, dict[str, Post]]:
    (row,) = await session.rows(
        """SELECT *, (SELECT json_object_agg(key, posts) FROM posts WHERE subject = %(ref)s) AS posts
           FROM actions WHERE id = %(id)s""",
        {"id": action_id, "ref": ref_of(action_id)},
    )
    return as_action(row), _BY_KEY.validate_python(row["posts"] or {})


async def save(session: Session, subject: str, posts: Iterable[Post]) -> None:
    if rows := [vars(post) | {"tried_at": post.tried_at.isoformat()} for post in posts]:
        await session.rows(
            """INSERT INTO posts (subject, key, channel, tried_at, ts, digest, error, tries)
               SELECT %(subject)s, * FROM json_to_recordset(%(rows)s)
                   AS post(key text, channel text, tried_at timestamptz, ts text, digest text, error text, tries int)
               ON CONFLICT (subject, key) DO UPDATE
               SET channel = excluded.channel, ts = excluded.ts, digest = excluded.digest, error = excluded.error,
                   tries = excluded.tries""",
            {"subject": subject, "rows": Json(rows)},
        )

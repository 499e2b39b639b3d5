"""The record of what was sent."""

import asyncio
from datetime import UTC, datetime

from countersign.db.database import Database
from countersign.ledger import sent_messages
from countersign.ledger.sent_messages import Post


async def test_the_notes_of_many_subjects_are_stored_and_forgotten_apart(database_url):
    now = datetime.now(UTC)
    async with Database(database_url) as database:
        one, other = [await sent_messages.load(database, subject) for subject in ("A-1", "A-2")]
        for batch in (one, other):
            batch.posts = {key: Post(key, batch.subject, now) for key in ("card", "status")}
        await asyncio.gather(one.save(one.posts), other.save(other.posts))
        other.posts["card"].ts = "1.2"
        await asyncio.gather(other.save(["card"]), one.forget(["card"]))

        assert list(one.posts) == ["status"]
        for batch in (one, other):
            assert (await sent_messages.load(database, batch.subject)).posts == batch.posts

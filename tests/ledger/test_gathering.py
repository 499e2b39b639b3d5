"""Statements that many tasks share, and what each of them is then told."""

import asyncio
from datetime import UTC, datetime

import pytest

from countersign.db.database import Database
from countersign.db.gathering import Gathering
from countersign.ledger import sent_messages
from countersign.ledger.sent_messages import Post

FOR_EVER = 3600


class Trips:
    def __init__(self, at_once=1):
        self.made, self.ends = [], asyncio.Queue()
        self.gathering = Gathering(self._send, at_once)

    async def _send(self, requests):
        self.made.append(requests)
        if error := await self.ends.get():
            raise error
        return [request.upper() for request in requests]

    async def ask(self, request, within=0):
        asked = asyncio.ensure_future(self.gathering.ask(request, within))
        for _ in range(3):  # for the task, and for a trip that it starts
            await asyncio.sleep(0)
        return asked


async def test_what_can_wait_leaves_in_order_with_what_cannot():
    trips = Trips()
    patient = await trips.ask("a", FOR_EVER)
    trips.gathering.tell("b", FOR_EVER)
    assert trips.made == []
    urgent = await trips.ask("c")
    trips.ends.put_nowait(None)
    assert (await patient, await urgent, trips.made) == ("A", "C", [["a", "b", "c"]])


async def test_the_soonest_deadline_counts():
    trips = Trips()
    asked = [await trips.ask(*each) for each in (("a", FOR_EVER), ("b", 0.001), ("c", FOR_EVER))]
    trips.ends.put_nowait(None)
    assert await asked[0] == "A"
    await trips.gathering.close()


async def test_what_is_asked_during_a_trip_shares_the_next_unless_it_is_cancelled():
    trips = Trips()
    first, second, given_up, third = [await trips.ask(each) for each in "abcd"]
    given_up.cancel()
    trips.ends.put_nowait(OSError())
    trips.ends.put_nowait(None)
    with pytest.raises(OSError):
        await first
    assert (await second, await third, trips.made) == ("B", "D", [["a"], ["b", "d"]])


async def test_a_trip_that_hangs_holds_up_no_other_while_there_is_room():
    trips = Trips(at_once=2)
    asked = [await trips.ask(each) for each in "abc"]
    assert trips.made == [["a"], ["b"]]
    await trips.gathering.close()
    for each in asked:
        each.cancel()


async def test_the_notes_of_many_subjects_are_stored_and_forgotten_apart(database_url):
    now = datetime.now(UTC)
    async with Database(database_url) as database:
        one, other = [await sent_messages.load(database, subject) for subject in ("A-1", "A-2")]
        for batch in (one, other):
            batch.posts = {key: Post(key, batch.subject, now) for key in ("card", "status")}
        await asyncio.gather(one.save(one.posts, within=FOR_EVER), other.save(other.posts))
        other.posts["card"].ts = "1.2"
        await asyncio.gather(other.save(["card"], within=FOR_EVER), one.forget(["card"]))

        assert list(one.posts) == ["status"]
        for batch in (one, other):
            assert (await sent_messages.load(database, batch.subject)).posts == batch.posts

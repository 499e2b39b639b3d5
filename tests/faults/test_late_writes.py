"""A conversation's lease, and a replica that has lost it while a write is still under way."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import psycopg
import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.base import empty_checkpoint

from agent.checkpoints import RunSaver, set_up_checkpoints
from countersign.conversations import turns
from countersign.conversations.leases import Lease, Leases
from countersign.db.database import Database
from countersign.db.locks import LockLost, Locks

THREAD = "D0ASKER:1"
STEPS = [{"step": "asked"}]
PAUSES_OR_ENDS = pytest.mark.parametrize("ends", [False, True], ids=["pauses", "ends"])


class Replica:
    def __init__(self, database):
        self.database, self.locks = database, Locks(database)
        self.leases = Leases(database, self.locks)

    async def tries_to_take(self):
        """As the statement that stores a message or a vote does."""
        wanted = {"id": THREAD, "holder": self.database.session_id}
        return (await self.database.rows("SELECT take_lease(%(id)s, %(holder)s)", wanted))[0]["take_lease"]

    async def runs_a_turn(self):
        """The turn, and a saver with a checkpoint that is not stored yet."""
        assert await self.tries_to_take()
        saver = RunSaver(self.database, THREAD)
        config = {"configurable": {"thread_id": THREAD, "checkpoint_ns": ""}}
        await saver.aput(config, empty_checkpoint() | {"id": "late"}, {}, {})
        return await turns.begin_turn(self.database, Lease(THREAD, self.database.session_id)), saver

    async def takes_over(self):
        async with self.leases.expect(THREAD) as lease:
            saver = RunSaver(self.database, THREAD)
            return await turns.begin_turn(self.database, lease, self.leases), await saver.aget_tuple(saver.config)


@pytest.fixture
async def replicas(database_url):
    async with AsyncExitStack() as stack:
        pair = [Replica(await stack.enter_async_context(Database(database_url))) for _ in range(2)]
        for replica in pair:
            stack.push_async_callback(replica.locks.close)
            await replica.locks.open()
        await set_up_checkpoints(pair[0].database)
        for ts, text in [("1", "Refund C002"), ("2", "And C003")]:
            await turns.receive(pair[0].database, THREAD, ts, "U0ASKER", text, datetime.now(UTC), ())
        yield pair


async def finish(session, turn, ends):
    await (turns.end_turn(session, turn, "answer", "Done.", STEPS) if ends else turns.pause_turn(session, turn, STEPS))


@PAUSES_OR_ENDS
async def test_a_turn_comes_with_the_checkpoint_of_a_write_that_it_waited_for(replicas, ends):
    old, new = replicas
    first, saver = await old.runs_a_turn()
    async with saver.saving() as late:
        await finish(late, first, ends)
        await old.locks.close()
        taking_over = asyncio.create_task(new.takes_over())
        assert not await new.tries_to_take()
    turn, stored = await taking_over

    assert (turn.text, turn.has_paused) == ("And C003" if ends else "Refund C002", not ends)
    assert stored.checkpoint["id"] == "late"
    assert not (ends and turn.is_first)


@PAUSES_OR_ENDS
async def test_a_replica_that_was_taken_over_stores_nothing(replicas, ends):
    old, new = replicas
    first, saver = await old.runs_a_turn()
    await old.locks.close()
    await new.takes_over()

    with pytest.raises(psycopg.errors.LockNotAvailable):
        async with saver.saving() as late:
            await finish(late, first, ends)
    with pytest.raises(psycopg.errors.LockNotAvailable):
        async with saver.saving_with_one_statement() as late:
            await finish(late, first, ends)
    with pytest.raises(LockLost):
        async with saver.saving() as late:
            await first.lease.confirm(late)
    with pytest.raises(LockLost):
        await turns.save_vault(old.database, first.lease, [{"made": "up"}])

    turn, stored = await new.takes_over()
    assert (turn.id, turn.has_paused, turn.vault, stored) == (first.id, False, [], None)
    assert not await new.database.rows("SELECT FROM outbox")


async def test_no_checkpoint_is_stored_for_a_turn_that_another_replica_has_ended(replicas):
    old, new = replicas
    first, saver = await old.runs_a_turn()
    await old.locks.close()
    async with new.leases.hold(THREAD) as lease:
        await finish(new.database, await turns.begin_turn(new.database, lease), ends=True)

    with pytest.raises(LockLost):
        async with saver.saving_with_one_statement() as late:
            await finish(late, first, ends=True)

    assert await saver.aget_tuple(saver.config) is None


@PAUSES_OR_ENDS
async def test_one_statement_stores_the_rows_that_langgraphs_saver_would(replicas, ends):
    replica, _ = replicas
    turn, _ = await replica.runs_a_turn()
    values = {"messages": [HumanMessage("환불 C002")], "unchanged": [1], "text": "a", "flag": True, "nothing": None}
    new_versions = {name: "2.0" for name in [*values, "emptied"] if name != "unchanged"}
    config = {"configurable": {"thread_id": THREAD, "checkpoint_ns": "", "checkpoint_id": "parent"}}
    saver = RunSaver(replica.database, THREAD)
    await saver.aput(config, empty_checkpoint() | {"channel_values": values}, {"step": 3}, new_versions)

    async def rows():
        return [await replica.database.rows(f"SELECT * FROM {table}") for table in ("checkpoints", "checkpoint_blobs")]

    async with saver.saving():
        pass
    expected = await rows()
    await saver.adelete_thread(THREAD)
    async with saver.saving_with_one_statement() as session:
        await finish(session, turn, ends)

    assert all(expected) and await rows() == expected


async def test_a_lease_is_given_back_only_if_no_job_holds_it(replicas):
    one, other = replicas
    async with one.leases.hold(THREAD):
        await one.leases.release_unused()
        assert not await other.tries_to_take()

    assert await one.tries_to_take()  # for a job that never starts
    assert not await other.tries_to_take()
    await one.leases.release_unused()
    assert await other.tries_to_take()

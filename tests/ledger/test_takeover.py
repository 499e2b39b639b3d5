"""What is taken from a replica that has fallen silent, and what is left to one that has not."""

import asyncio
from contextlib import AsyncExitStack
from unittest.mock import AsyncMock

import pytest

from countersign.calls.proposal import Proposal
from countersign.db.clock import Clock
from countersign.db.database import Database
from countersign.db.job import job
from countersign.db.locks import Locks
from countersign.jobs.workers import Workers
from tests.ledger.oracle import ASKER, POLICIES
from tests.ledger.rig import Bank, Directory, Replica
from tests.ledger.rota import PagerDuty


@pytest.fixture
async def replicas(database_url):
    clock, bank, replicas = Clock(), Bank(lambda payment: None, run_by_caller=False), []
    async with AsyncExitStack() as stack:
        for _ in range(2):
            database = await stack.enter_async_context(Database(database_url))
            stack.push_async_callback((locks := Locks(database)).close)
            replicas.append(replica := Replica(database, locks, Directory(PagerDuty(clock)), clock, bank))
            stack.push_async_callback(replica.stop)
            await replica.ledger.adopt(POLICIES["removed"].policy)
        yield replicas


@pytest.mark.parametrize(("is_taken_over", "state", "paid"), [(True, "unknown", 0), (False, "done", 60)])
async def test_a_sender_that_lost_its_locks_sends_only_a_call_that_is_still_its_own(
    replicas, is_taken_over, state, paid
):
    sleeper, other = replicas
    asker = await sleeper.ledger.identify(ASKER)
    action = await sleeper.intake.submit(Proposal("pay", {"order_id": "X", "amount": 60}, asker, "key"))
    async with sleeper.frozen_after_claiming(action) as has_claimed:
        assert has_claimed
        if is_taken_over:
            await other.executor.execute(action.id)
    assert ((await other.ledger.get(action.id)).state, sleeper.bank.paid("X")) == (state, paid)


async def test_a_worker_whose_own_heartbeat_has_ended_keeps_its_job(database_url, timings):
    timings.worker_heartbeat_every = 3600
    is_in_hand, may_end = asyncio.Event(), asyncio.Event()

    async def advance(conversation):
        is_in_hand.set()
        await may_end.wait()

    async with Database(database_url, timings=timings) as database:
        await database.enqueue(job("advance", "D0ASKER:1"))
        ours, theirs = (Workers(database, {"advance": advance}, AsyncMock(), grace_seconds=1) for _ in range(2))
        await ours.start()
        try:
            await is_in_hand.wait()
            await database.rows("UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 minute'")
            await ours.rescue()
            await theirs.start()
            await theirs.rescue()
            jobs = await database.rows("SELECT status, attempts FROM procrastinate_jobs")
            assert jobs == [{"status": "doing", "attempts": 0}]
        finally:
            may_end.set()
            await asyncio.gather(ours.stop(), theirs.stop())


async def test_replicas_that_rescue_at_once_requeue_a_dead_workers_job_once(database_url):
    may_end, runs = asyncio.Event(), asyncio.Queue()

    async def advance(conversation):
        runs.put_nowait(conversation)
        await may_end.wait()

    async with Database(database_url) as database, AsyncExitStack() as stack:
        await database.enqueue(job("advance", "D0ASKER:1"))
        await database.rows("UPDATE procrastinate_jobs SET status = 'doing'")  # by a worker that is gone
        replicas = [Workers(database, {"advance": advance}, AsyncMock(), grace_seconds=1) for _ in range(3)]
        for workers in replicas:
            await workers.start()
            stack.push_async_callback(workers.stop)
        stack.callback(may_end.set)
        await asyncio.gather(*(workers.rescue() for workers in replicas))
        assert await asyncio.wait_for(runs.get(), 30) == "D0ASKER:1"
        jobs = await database.rows("SELECT status, attempts FROM procrastinate_jobs")
        assert jobs == [{"status": "doing", "attempts": 1}] and runs.empty()

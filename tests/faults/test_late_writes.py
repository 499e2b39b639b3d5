"""A replica that has lost a conversation's lock may still have one statement under way."""

import asyncio
from datetime import UTC, datetime

import pytest

from agent.checkpoints import LATEST_CHECKPOINT, set_up_checkpoints
from countersign.conversations import turns
from countersign.db.database import Database

THREAD = "D0ASKER:1"
CHECKPOINT = turns.Rider(
    "put AS (INSERT INTO checkpoints (thread_id, checkpoint_id, checkpoint) VALUES (%(thread)s, 'late', '{}')),",
    {"thread": THREAD},
)
STEPS = [{"step": "asked"}]


@pytest.mark.parametrize("ends", [False, True], ids=["pauses", "ends"])
async def test_a_turn_comes_with_the_checkpoint_of_a_write_that_it_waited_for(database_url, ends):
    async with Database(database_url) as database:
        await set_up_checkpoints(database)
        for ts, text in [("1", "Refund C002"), ("2", "And C003")]:
            await turns.receive(database, THREAD, ts, "U0ASKER", text, datetime.now(UTC), ())
        first = await turns.begin_turn(database, THREAD)

        async def until_blocked():
            blocked = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
            while not await database.rows(blocked):
                pass

        async with database.exclusively("late") as late:
            if ends:
                await turns.end_turn(late, first, "answer", "Done.", STEPS, CHECKPOINT)
            else:
                await turns.pause_turn(late, first, STEPS, CHECKPOINT)
            taking_over = asyncio.create_task(turns.begin_turn(database, THREAD, LATEST_CHECKPOINT))
            await asyncio.wait_for(asyncio.create_task(until_blocked()), 30)
        turn = await taking_over

    assert (turn.text, turn.is_new, turn.has_paused) == ("And C003" if ends else "Refund C002", ends, not ends)
    assert turn.checkpoint and turn.checkpoint["checkpoint_id"] == "late"
    assert not (ends and turn.is_first)

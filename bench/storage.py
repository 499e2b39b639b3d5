"""How one conversation's storage grows: python -m bench.storage"""

import asyncio
from datetime import timedelta

from bench.stage import stage
from tests.harness.scripted_model import call, calling

CHECKPOINTS = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
LEDGER = ("conversations", "turns", "outbox", "posts", "actions", "events")


def play(messages):
    """One lookup and one answer a turn."""
    if messages[0].text.startswith("Summarize"):
        return "A summary. " * 100
    return calling(call("get_order", order_id="C002")) if messages[-1].type == "human" else "An answer. " * 20


async def kilobytes(world, tables):
    sizes = [await world.sql(f"SELECT coalesce(sum(pg_column_size(t.*)), 0) AS size FROM {name} t") for name in tables]
    return sum(rows[0]["size"] for rows in sizes) / 1000


async def main():
    async with stage() as world:
        await world.start()
        world.model.script.extend([play] * 1000)
        thread = None
        for turn in range(1, 201):
            world.clock.skip(timedelta(minutes=1))
            message = await world.say("A question of ordinary length. " * 6, thread=thread)
            thread = thread or message
            if turn in (20, 100, 200):
                checkpoints, ledger = await kilobytes(world, CHECKPOINTS), await kilobytes(world, LEDGER)
                print(f"{turn} turns: checkpoints {checkpoints:.0f} kB, ledger {ledger:.0f} kB")


if __name__ == "__main__":
    asyncio.run(main())

"""The work that a replica repeats on a timer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

import psycopg
import structlog
from apscheduler.schedulers.asyncio import AsyncIOScheduler

log = structlog.get_logger()

Work = Callable[[], Awaitable[None]]

LONGEST_TICK_SECONDS = 20


@asynccontextmanager
async def ticking(schedule: Iterable[tuple[Work, float]]) -> AsyncIterator[None]:
    """Run periodic work until the block ends. `schedule` pairs each function with the seconds between its starts."""
    scheduler = AsyncIOScheduler(timezone="UTC")
    for work, seconds in schedule:
        scheduler.add_job(_tick, "interval", [work], seconds=seconds, misfire_grace_time=None)
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)
        await asyncio.sleep(0)  # it stops on the loop's next pass


async def _tick(work: Work) -> None:
    """Run one piece of periodic work with a time limit, since a run that hung would block all its later runs."""
    try:
        async with asyncio.timeout(LONGEST_TICK_SECONDS):
            await work()
    except (psycopg.OperationalError, TimeoutError) as error:
        log.warning("tick_failed", tick=getattr(work, "func", work).__qualname__, error=type(error).__name__)
    except asyncio.CancelledError:
        return  # the scheduler is stopping, and would log this as a failure

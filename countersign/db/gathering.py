"""Makes one trip to Postgres of what many tasks ask at about the same time. The trip is most of the cost."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from typing import Generic, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")


class Gathering(Generic[Request, Answer]):
    """All that waits leaves together, and in order, as soon as one of it can wait no longer."""

    def __init__(self, send: Callable[[list[Request]], Awaitable[Sequence[Answer]]], trips_at_once: int) -> None:
        self._send = send
        self._room = asyncio.Semaphore(trips_at_once)
        self._waiting: list[tuple[Request, asyncio.Future[Answer] | None]] = []
        self._departure: asyncio.TimerHandle | None = None
        self._is_leaving = False
        self._trips: set[asyncio.Task[None]] = set()

    async def ask(self, request: Request, within: float = 0) -> Answer:
        """One that is cancelled while it waits is not sent. If the trip fails, it fails for all."""
        answer: asyncio.Future[Answer] = asyncio.Future()
        self._waiting.append((request, answer))
        self._leave_within(within)
        return await answer

    def tell(self, request: Request, within: float) -> None:
        self._waiting.append((request, None))
        self._leave_within(within)

    async def close(self) -> None:
        self._take_all()
        for trip in self._trips:
            trip.cancel()
        await asyncio.gather(*self._trips, return_exceptions=True)

    def _leave_within(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._is_leaving or (seconds and self._departure and self._departure.when() <= loop.time() + seconds):
            return
        if self._departure:
            self._departure.cancel()
        if seconds:
            self._departure = loop.call_later(seconds, self._leave)
        else:
            self._leave()

    def _leave(self) -> None:
        self._departure, self._is_leaving = None, True
        # In a context of its own, since it works for all of them.
        self._trips.add(trip := asyncio.create_task(self._make_trip(), context=Context()))
        trip.add_done_callback(self._trips.discard)

    def _take_all(self) -> list[tuple[Request, asyncio.Future[Answer] | None]]:
        if self._departure:
            self._departure.cancel()
        waiting, self._waiting, self._departure, self._is_leaving = self._waiting, [], None, False
        return [(request, answer) for request, answer in waiting if not (answer and answer.cancelled())]

    async def _make_trip(self) -> None:
        async with self._room:
            if not (aboard := self._take_all()):
                return
            try:
                results = await self._send([request for request, _ in aboard])
            except Exception as error:
                for _, answer in aboard:
                    if answer and not answer.done():
                        answer.set_exception(error)
                return
            for (_, answer), result in zip(aboard, results, strict=True):
                if answer and not answer.done():
                    answer.set_result(result)

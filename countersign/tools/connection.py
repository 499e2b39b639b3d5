"""One MCP session, on which a request ends as soon as the connection does."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import anyio
from mcp import ClientSession, McpError, types

T = TypeVar("T")

# The client library reports a lost connection as though the server had answered with one of these errors.
DISCONNECTS = {(types.CONNECTION_CLOSED, "Connection closed"), (32600, "Session terminated")}


class Connection:
    def __init__(self, session: ClientSession) -> None:
        self.session = session
        self.calls_in_flight = 0
        self.lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.requests: set[asyncio.Task[Any]] = set()
        self._unread: asyncio.Task[None] | None = None  # the latest ping, until a call has relied on it

    def close(self) -> None:
        if not self.lost.done():
            self.lost.set_result(None)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """While a call waits for its answer."""
        self.calls_in_flight += 1
        try:
            yield
        finally:
            self.calls_in_flight -= 1

    async def ask(self, request: Coroutine[Any, Any, T], timeout: float | None = None) -> T:
        return await self.answer(self.send(request), timeout)

    def send(self, request: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(request)
        self.requests.add(task)
        task.add_done_callback(self._forget)
        return task

    async def answer(self, task: asyncio.Task[T], timeout: float | None = None) -> T:
        """Await an answer, or raise TimeoutError, or ConnectionError as soon as the session is lost."""
        # Giving up does not cancel the request: an answer that crossed the cancellation would break the session.
        endings: list[asyncio.Future[Any]] = [task, self.lost]
        await asyncio.wait(endings, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if task.done() and not task.cancelled():
            try:
                return task.result()
            except McpError as error:
                if (error.error.code, error.error.message) not in DISCONNECTS:
                    raise
            except (anyio.ClosedResourceError, anyio.BrokenResourceError, anyio.EndOfStream):
                pass
        elif not self.lost.done():
            raise TimeoutError
        self.close()
        task.cancel()
        raise ConnectionError

    async def ping(self) -> None:
        with suppress(McpError, ValueError):  # any answer is a sign of life
            await self.ask(self.session.send_ping())

    def ping_ahead(self) -> asyncio.Task[None]:
        """Calls that start together share one ping."""
        if self._unread is None or self._unread.done():
            self._unread = asyncio.create_task(self.ping())
            self._unread.add_done_callback(self._forget)
        return self._unread

    async def prove_alive(self) -> None:
        ping = self._unread or self.ping_ahead()
        await asyncio.shield(ping)
        if self._unread is ping:
            self._unread = None

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self.requests.discard(task)
        if not task.cancelled():
            task.exception()  # nobody may be waiting any more, and asyncio would log it as unhandled

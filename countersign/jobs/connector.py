"""Connects procrastinate to this replica's pool and listener."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import psycopg
from procrastinate import PsycopgConnector
from procrastinate.connector import Notify
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import JobManager, get_channel_for_queues

from countersign.db.database import Database
from countersign.db.listener import Listener


@contextmanager
def as_database_errors() -> Iterator[None]:
    """Raise procrastinate's database errors as psycopg's, which callers treat as a reason to try again."""
    try:
        yield
    except ConnectorException as error:
        raise psycopg.OperationalError(str(error)) from error


async def backlog(database: Database) -> dict[str, int]:
    """The number of unfinished jobs in each queue."""
    await (connector := PsycopgConnector()).open_async(cast(Any, database.pool))  # it sets its own row factory
    with as_database_errors():
        return {queue["name"]: queue["jobs_count"] for queue in await JobManager(connector).list_queues_async()}


class SharedListening(PsycopgConnector):
    """Tells the workers of new jobs through the replica's listener. Otherwise each would open a connection."""

    def __init__(self, listener: Listener, queues: Iterable[str]) -> None:
        super().__init__()
        self._workers: dict[str, Notify] = {}
        for channel in get_channel_for_queues(queues):
            listener.subscribe(channel, partial(self._pass_on, channel))  # a gap does no harm, since they also poll

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        """Pass on the notifications of these channels until cancelled."""
        ours = dict.fromkeys(channels, on_notification)
        self._workers |= ours
        try:
            await asyncio.Event().wait()
        finally:
            for channel in ours:
                del self._workers[channel]

    async def _pass_on(self, channel: str, payload: str) -> None:
        if notify := self._workers.get(channel):
            await notify(channel=channel, payload=payload)

"""Lets procrastinate's workers hear of new jobs through the replica's listener. Each would open a connection."""

import asyncio
from collections.abc import Iterable
from functools import partial

from procrastinate import PsycopgConnector
from procrastinate.connector import Notify
from procrastinate.manager import get_channel_for_queues

from countersign.db.listener import Listener


class SharedListening(PsycopgConnector):
    def __init__(self, listener: Listener, queues: Iterable[str]) -> None:
        super().__init__()
        self._workers: dict[str, Notify] = {}
        for channel in get_channel_for_queues(queues):
            listener.subscribe(channel, partial(self._pass_on, channel))  # a gap does no harm, since they also poll

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        """Until it is cancelled."""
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

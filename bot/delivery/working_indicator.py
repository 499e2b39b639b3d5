"""Shows that the agent is at work, once a turn has taken long enough for anyone to wonder."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psycopg

from bot.slack.api import SlackApi, SlackRefused
from countersign.conversations import turns
from countersign.conversations.turns import Turn
from countersign.db.database import Session
from countersign.db.job import TryLater
from countersign.ledger.conversation_ids import thread_of
from countersign.text.i18n import say

AFTER_SECONDS = 0.7


class WorkingIndicator:
    """A courtesy, so it never delays or fails a turn. Its ts is stored, so a sign outlives no crash for long."""

    def __init__(self, database: Session, api: SlackApi) -> None:
        self._database = database
        self._api = api
        self._signs: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def during(self, turn: Turn) -> AsyncIterator[None]:
        over = asyncio.Event()
        self._signs.add(sign := asyncio.create_task(self._show(turn, over)))
        sign.add_done_callback(self._signs.discard)
        try:
            yield
        finally:
            over.set()

    async def stop(self) -> None:
        if self._signs:
            await asyncio.wait(self._signs, timeout=2)

    async def _show(self, turn: Turn, over: asyncio.Event) -> None:
        channel, thread_ts = thread_of(turn.conversation)
        with suppress(TryLater, SlackRefused, psycopg.OperationalError):
            if turn.working_ts:
                await self._take_down(turn, turn.working_ts)
            with suppress(TimeoutError):
                async with asyncio.timeout(AFTER_SECONDS):
                    await over.wait()
            if over.is_set():
                return
            text = "⏳ " + say("Working on it…")
            ts = (await self._api.call("chat_postMessage", channel=channel, thread_ts=thread_ts, text=text))["ts"]
            try:
                await turns.note_working(self._database, turn.conversation, ts)
            finally:
                await over.wait()
                await self._take_down(turn, ts)

    async def _take_down(self, turn: Turn, ts: str) -> None:
        with suppress(SlackRefused):
            await self._api.call("chat_delete", channel=thread_of(turn.conversation)[0], ts=ts)
        await turns.forget_working(self._database, turn.conversation, ts)

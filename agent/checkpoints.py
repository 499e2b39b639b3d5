"""LangGraph's saver for one run, less two trips to Postgres that the ledger makes needless."""

from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from countersign.conversations.turns import Turn
from countersign.db.database import Database
from countersign.db.migrate import lock_schema

INTERRUPT = "__interrupt__"


async def set_up_checkpoints(database: Database) -> None:
    """Create or migrate LangGraph's own tables."""
    async with await database.connect() as connection:
        await lock_schema(connection)
        await AsyncPostgresSaver(connection).setup()


class RunSaver(AsyncPostgresSaver):
    """A saver does its I/O under one lock, so a shared one would put all conversations in single file."""

    def __init__(self, database: Database, turn: Turn) -> None:
        super().__init__(database.pool)
        self._has_nothing_saved = turn.is_new and turn.is_first

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return None if self._has_nothing_saved else await super().aget_tuple(config)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """A bare interrupt is not kept. Nobody answers it: resuming runs the approval middleware again."""
        if any(channel != INTERRUPT for channel, _ in writes):
            await super().aput_writes(config, writes, task_id, task_path)

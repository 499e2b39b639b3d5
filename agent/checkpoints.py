"""LangGraph's saver for one run, which spares Postgres the trips that the ledger makes needless."""

from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.types.json import Jsonb
from pydantic_core import to_json

from agent.serializer import SERIALIZER
from countersign.conversations.turns import NO_RIDER, Rider, Turn
from countersign.db.database import Database
from countersign.db.migrate import lock_schema

INTERRUPT = "__interrupt__"
LATEST_CHECKPOINT = (
    AsyncPostgresSaver.SELECT_SQL
    + "WHERE thread_id = %(id)s AND checkpoint_ns = '' ORDER BY checkpoint_id DESC LIMIT 1"
)
# The rows that LangGraph's own saver would write, a statement for each.
_PUT = """
    blobs AS (
        INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
        SELECT %(thread)s, %(namespace)s, *
        FROM unnest(%(channels)b::text[], %(versions)b::text[], %(types)b::text[], %(blobs)b::bytea[])
        ON CONFLICT DO NOTHING
    ), checkpointed AS (
        INSERT INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
        VALUES (%(thread)s, %(namespace)s, %(checkpoint_id)s, %(parent)s, %(checkpoint)s, %(metadata)s)
        ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
        DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata
    ),"""


async def set_up_checkpoints(database: Database) -> None:
    """Create or migrate LangGraph's own tables."""
    async with await database.connect() as connection:
        await lock_schema(connection)
        await AsyncPostgresSaver(connection).setup()


class RunSaver(AsyncPostgresSaver):
    """A saver does its I/O under one lock, so a shared one would put all conversations in single file."""

    def __init__(self, database: Database, turn: Turn) -> None:
        super().__init__(database.pool, serde=SERIALIZER)
        self.unstored = NO_RIDER  # the run's checkpoint, to be stored as its turn pauses or ends
        self._database = database
        self._unread: Turn | None = turn

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """The first that is read came with the turn."""
        if not (turn := self._unread):
            return await super().aget_tuple(config)
        self._unread = None
        if not (row := turn.checkpoint):
            return None
        thread, stored = {"thread_id": row["thread_id"], "checkpoint_ns": row["checkpoint_ns"]}, row["checkpoint"]
        values = stored.get("channel_values", {}) | self._load_blobs(row["channel_values"])
        parent = row["parent_checkpoint_id"]
        return CheckpointTuple(
            {"configurable": thread | {"checkpoint_id": row["checkpoint_id"]}},
            stored | {"channel_values": values},
            row["metadata"],
            {"configurable": thread | {"checkpoint_id": parent}} if parent else None,
            self._load_writes(row["pending_writes"]),
        )

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        await self.store_alone()
        where, values = config["configurable"], checkpoint["channel_values"]
        inline = {name: value for name, value in values.items() if isinstance(value, str | int | float | None)}
        changed = [name for name in new_versions if name in values and name not in inline]
        blobs = {name: self.serde.dumps_typed(values[name]) for name in changed}
        rows = {
            "thread": where["thread_id"],
            "namespace": where["checkpoint_ns"],
            "checkpoint_id": checkpoint["id"],
            "parent": where.get("checkpoint_id"),
            "checkpoint": Jsonb({**checkpoint, "channel_values": inline}, to_json),
            "metadata": Jsonb(get_serializable_checkpoint_metadata(config, metadata)),
            "channels": list(blobs),
            "versions": [str(new_versions[name]) for name in blobs],
            "types": [kind for kind, _ in blobs.values()],
            "blobs": [blob for _, blob in blobs.values()],
        }
        self.unstored = Rider(_PUT, rows)
        thread = {key: where[key] for key in ("thread_id", "checkpoint_ns")}
        return {"configurable": thread | {"checkpoint_id": checkpoint["id"]}}

    async def store_alone(self) -> None:
        rider, self.unstored = self.unstored, NO_RIDER
        if rider.clauses:
            await self._database.rows(f"WITH {rider.clauses} nothing AS (SELECT) SELECT", rider.parameters)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """A bare interrupt is not kept. Nobody answers it: resuming runs the approval middleware again."""
        if any(channel != INTERRUPT for channel, _ in writes):
            await super().aput_writes(config, writes, task_id, task_path)

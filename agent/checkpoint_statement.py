"""Stores a checkpoint in the statement that pauses or ends its turn.

LangGraph's saver needs a transaction, three more statements and a thread for the same rows. This is kept because the
product is slower without it: in two runs side by side on a busy machine, an approval took 3% and 12% longer.
A test in `tests/faults/test_late_writes.py` fails if a new version of the saver writes different rows.
"""

from collections.abc import Callable
from typing import LiteralString

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    get_serializable_checkpoint_metadata,
)
from psycopg.rows import DictRow
from psycopg.types.json import Jsonb

from agent.serializer import SERIALIZER
from countersign.db.database import Database, Parameters, Session

# RECURSIVE only lets these clauses read `changed`, which comes after them.
_STORE = """WITH RECURSIVE blobs AS (
        INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
        SELECT %(thread_id)s, %(checkpoint_ns)s, blob.*
        FROM changed, unnest(%(channels)b::text[], %(versions)b::text[], %(types)b::text[], %(blobs)b::bytea[]) AS blob
        ON CONFLICT DO NOTHING
    ), checkpointed AS (
        INSERT INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
        SELECT %(thread_id)s, %(checkpoint_ns)s, %(checkpoint_id)s, %(parent_id)s, %(checkpoint)s, %(metadata)s
        FROM changed
        ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
        DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata
    ),"""


class CheckpointStatement(Session):
    """A session for `pause_turn` or `end_turn`, whose statement then also stores the checkpoint.

    It is stored only if the statement's clause `changed` returns the turn, and so only together with the release of the
    lease, which fails if another replica has taken over.
    """

    def __init__(self, database: Database, checkpoint: Parameters) -> None:
        self.starter, self.session_id = database.starter, database.session_id
        self._database = database
        self._checkpoint = checkpoint

    async def rows(self, query: LiteralString, parameters: Parameters | None = None) -> list[DictRow]:
        statement = _STORE + query.removeprefix("WITH")
        return await self._database.rows(statement, {**self._checkpoint, **(parameters or {})})

    def on_commit(self, call: Callable[[], None]) -> None:
        call()


def checkpoint_row(
    config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
) -> Parameters:
    """The parameters that store a checkpoint. Plain values go in its own row, and other new values in blobs."""
    where, values = config["configurable"], checkpoint["channel_values"]
    plain = {name: value for name, value in values.items() if isinstance(value, str | int | float | None)}
    blobs = {name: SERIALIZER.dumps_typed(values[name]) for name in new_versions if name in values.keys() - plain}
    return {
        "thread_id": where["thread_id"],
        "checkpoint_ns": where["checkpoint_ns"],
        "checkpoint_id": checkpoint["id"],
        "parent_id": where.get("checkpoint_id"),
        "checkpoint": Jsonb({**checkpoint, "channel_values": plain}),
        "metadata": Jsonb(get_serializable_checkpoint_metadata(config, metadata)),
        "channels": list(blobs),
        "versions": [str(new_versions[name]) for name in blobs],
        "types": [kind for kind, _ in blobs.values()],
        "blobs": [blob for _, blob in blobs.values()],
    }

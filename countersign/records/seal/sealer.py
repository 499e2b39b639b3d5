"""Adds committed events to the hash chain, and sends the admins a checkpoint each day."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, timedelta
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from psycopg.types.json import Json

from countersign.db.clock import Clock
from countersign.db.database import Database, Session
from countersign.ledger import outbox
from countersign.ledger.origin import ADMINS
from countersign.records.seal.chain import EVENT_COLUMNS, START, SealedEvent, commitment_to, hash_of, sealed_text
from countersign.records.seal.checkpoint import Checkpoint, checkpoints_in, public_half
from countersign.text.i18n import Message, joined, message

BATCH = 1000
BATCHES_A_LOOK = 50  # an upgrade's backlog must not outlast a tick
SIGN_EVERY = timedelta(hours=1)

# The inner LIMIT keeps the planner from merge-joining the queue with the whole events table.
WAITING = f"""
    SELECT waiting.* FROM unsealed, LATERAL (
        SELECT {EVENT_COLUMNS},
               (SELECT tool FROM actions WHERE actions.id = events.action AND events.kind = 'proposed') AS tool
        FROM events WHERE id = unsealed.event AND NOT EXISTS (SELECT FROM seals WHERE event = events.id) LIMIT 1
    ) waiting ORDER BY unsealed.event LIMIT %(most)s"""
_POLICIES = """
    SELECT digest, encode(sha256(convert_to(source, 'UTF8')), 'hex') AS hash
    FROM policies WHERE digest = ANY(%(all)s)"""
_HEAD = """
    SELECT position, encode(hash, 'hex') AS hash,
           (SELECT encode(hash, 'hex') FROM seals ORDER BY position LIMIT 1) AS first
    FROM seals ORDER BY position DESC LIMIT 1"""
_STORE = """
    WITH sealed AS (
        INSERT INTO seals (position, event, sealed_at, tool, salt, commitment, previous, hash)
        SELECT position, id, %(now)s, tool,
               decode(salt, 'hex'), decode(commitment, 'hex'), decode(previous, 'hex'), decode(hash, 'hex')
        FROM json_to_recordset(%(seals)s)
            AS seal(position bigint, id bigint, tool text, salt text, commitment text, previous text, hash text)
        RETURNING event)
    DELETE FROM unsealed WHERE event = ANY(ARRAY(SELECT event FROM sealed))"""
_STORED = ("position", "id", "tool", "salt", "commitment", "previous", "hash")


class Sealer:
    """Seals new events. Every replica has one, and they take turns under a lock that never blocks event writers."""

    def __init__(self, database: Database, clock: Clock, key: Ed25519PrivateKey | None = None) -> None:
        self._database = database
        self._clock = clock
        self._key = key

    async def look(self) -> None:
        for _ in range(BATCHES_A_LOOK):
            if await self._seal_a_batch() < BATCH:
                return await self._issue_checkpoint_if_due()
        return None

    async def catch_up(self) -> None:
        while await self._seal_a_batch() == BATCH:
            pass

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[Session]:
        async with self._database.exclusively("sealing") as session:
            # A replica that freezes here must not keep the others from sealing.
            await session.rows("SET LOCAL idle_in_transaction_session_timeout = '5s'")
            yield session

    async def seal(self, turn: Session, waiting: Sequence[dict[str, Any]]) -> list[SealedEvent]:
        """Append events to the chain and return them. `waiting` holds rows of `WAITING`, read during this `turn`."""
        now, entries = self._clock.now().astimezone(UTC), []
        used = await turn.rows(_POLICIES, {"all": list({event["policy"] for event in waiting})})
        policies = {row["digest"]: row["hash"] for row in used}
        head: dict[str, Any] = next(iter(await turn.rows(_HEAD)), {"position": 0, "hash": START})
        for event in waiting:
            content, salt = event["content"], event["content"] and secrets.token_hex(16)
            head = event | {
                "position": head["position"] + 1,
                "previous": head["hash"],
                "policy_sha256": policies.get(event["policy"]),
                "salt": salt,
                "commitment": content and commitment_to(content, salt),
                "sealed_at": f"{now:%Y-%m-%dT%H:%M:%S.%fZ}",
            }
            text = sealed_text(head)
            head["hash"] = hash_of(text)
            entries.append(SealedEvent(head, text, head["hash"], salt, content))
        seals = [{name: entry.fields[name] for name in _STORED} for entry in entries]
        await turn.rows(_STORE, {"now": now, "seals": Json(seals)})
        return entries

    async def checkpoint(self, session: Session) -> Checkpoint | None:
        """Return a checkpoint of the current chain, signed if there is a key. Return None if the chain is empty."""
        for head in await session.rows(_HEAD):
            checkpoint = Checkpoint.of(head["first"], head["position"], head["hash"], self._clock.now())
            return checkpoint.signed(self._key) if self._key else checkpoint
        return None

    async def _seal_a_batch(self) -> int:
        if not await self._database.rows("SELECT FROM unsealed LIMIT 1"):
            return 0
        async with self.turn() as turn:
            return len(await self.seal(turn, await turn.rows(WAITING, {"most": BATCH})))

    async def _issue_checkpoint_if_due(self) -> None:
        """Store and send each day's first checkpoint. With a key, also store one in each hour that has new events.

        Each signing key, and having none, has its own schedule, so that replicas with different keys do not keep
        triggering each other.
        """
        key, now = public_half(self._key) if self._key else "", self._clock.now().astimezone(UTC)
        last = await self._database.rows(
            "SELECT at, line FROM seal_checkpoints WHERE key = %(key)s ORDER BY at DESC LIMIT 1", {"key": key}
        )
        is_new_day = not last or last[0]["at"].astimezone(UTC).date() < now.date()
        if not is_new_day and (not key or now - last[0]["at"] < SIGN_EVERY):
            return
        if not last and not await self._database.rows("SELECT FROM seals LIMIT 1"):
            return
        async with self.turn() as turn:
            checkpoint = await self.checkpoint(turn)
            counts = [each.count for row in last for each in checkpoints_in(row["line"])]
            if not checkpoint or (not is_new_day and checkpoint.count in counts):
                return
            is_first = await turn.rows(
                """INSERT INTO seal_checkpoints SELECT %(key)s, %(now)s, %(line)s
                   WHERE NOT EXISTS (SELECT FROM seal_checkpoints WHERE key = %(key)s AND at > %(last)s)
                   RETURNING at""",
                {"key": key, "now": now, "line": checkpoint.line, "last": last[0]["at"] if last else "-infinity"},
            )
            if is_first and is_new_day:
                await outbox.tell(turn, ADMINS, f"checkpoint:{now.date()}:{key}", _news(checkpoint, not last))


def _news(checkpoint: Checkpoint, is_first: bool) -> Message:
    text = message(
        "Today's checkpoint of the record. Keep it: `countersign verify --checkpoint` shows with it whether "
        "anything up to now is later changed or removed."
    )
    if is_first and checkpoint.key:
        text = joined([text, message("It is the first that this key has signed.")])
    return joined([text, f"`{checkpoint.line}`"], "\n")

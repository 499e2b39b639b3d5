"""Personal tokens, and the revocation of any token. Only digests are stored."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256

from countersign.db.database import Session
from countersign.ledger.action import A_CLIENT
from countersign.ledger.change import NotAllowed
from countersign.ledger.events.system import TokenIssued, TokenRevoked
from countersign.ledger.ledger import Ledger
from countersign.ledger.people import Actor
from countersign.text.i18n import message

PREFIX = "cstok_"  # so that logs and secret scanners can tell one
MOST_TOKENS = 10

_LIVE = "holder = %(holder)s AND revoked_at IS NULL AND expires_at > %(now)s"


@dataclass(frozen=True)
class Token:
    id: int
    holder: str
    label: str
    expires_at: datetime
    revoked_at: datetime | None


def digest_of(token: str) -> str:
    """Return the token's SHA-256. A token is long and random, so it needs no salt and no slow hash."""
    return sha256(token.encode(errors="replace")).hexdigest()


async def find(session: Session, digest: str) -> Token | None:
    rows = await session.rows(
        "SELECT id, holder, label, expires_at, revoked_at FROM tokens WHERE digest = %(digest)s", {"digest": digest}
    )
    return Token(**rows[0]) if rows else None


async def held_by(session: Session, holder: str, now: datetime) -> list[Token]:
    rows = await session.rows(
        f"SELECT id, holder, label, expires_at, revoked_at FROM tokens WHERE {_LIVE} ORDER BY id",
        {"holder": holder, "now": now},
    )
    return [Token(**row) for row in rows]


async def issue(ledger: Ledger, actor: Actor, label: str, days: int) -> tuple[str, Token]:
    """Create a personal token, and return it with its record. Only its digest is stored, so it cannot be read again."""
    secret, now = PREFIX + secrets.token_hex(24), ledger.clock.now()
    expires_at = now + timedelta(days=days)
    async with ledger.database.exclusively(f"tokens of {actor.id}") as session:
        if len(await held_by(session, actor.id, now)) >= MOST_TOKENS:
            raise NotAllowed(
                message("You have {count} tokens. Revoke one first: `/countersign token list`.", count=MOST_TOKENS)
            )
        (row,) = await session.rows(
            """INSERT INTO tokens (digest, holder, label, created_at, expires_at)
               VALUES (%(digest)s, %(holder)s, %(label)s, %(now)s, %(expires_at)s) RETURNING id""",
            {"digest": digest_of(secret), "holder": actor.id, "label": label, "now": now, "expires_at": expires_at},
        )
        await ledger.record(session, TokenIssued(actor=actor.id, token=row["id"], until=expires_at.isoformat()))
    return secret, Token(row["id"], actor.id, label, expires_at, None)


async def revoke(ledger: Ledger, actor: Actor, holder: str, token_id: int | None = None) -> int:
    """Revoke one of a person's tokens, or all of them, and return how many were revoked."""
    if holder != actor.id and not actor.is_admin:
        raise NotAllowed(message("Only an admin can revoke a token that is not their own."))
    async with ledger.database.exclusively(f"tokens of {holder}") as session:
        revoked = await session.rows(
            f"UPDATE tokens SET revoked_at = %(now)s WHERE {_LIVE} AND id = coalesce(%(id)s, id) RETURNING id",
            {"holder": holder, "now": ledger.clock.now(), "id": token_id},
        )
        for row in revoked:
            await ledger.record(session, TokenRevoked(actor=actor.id, token=row["id"], holder=holder))
    return len(revoked)


async def revoke_client(ledger: Ledger, actor: Actor, name: str) -> int:
    """Revoke a client's current token for good, with no restart. A new token in `agent.yaml` lets it in again."""
    if not actor.is_admin:
        raise NotAllowed(message("Only an admin can revoke a token that is not their own."))
    if name not in ledger.clients:
        raise NotAllowed(message("There is no client {name} in agent.yaml.", name=name))
    holder = A_CLIENT + name
    async with ledger.database.exclusively(f"tokens of {holder}") as session:
        revoked = await session.rows(
            """INSERT INTO tokens (digest, holder, label, created_at, expires_at, revoked_at)
               VALUES (%(digest)s, %(holder)s, '', %(now)s, %(now)s, %(now)s) ON CONFLICT DO NOTHING RETURNING id""",
            {"digest": digest_of(ledger.clients[name].token), "holder": holder, "now": ledger.clock.now()},
        )
        for row in revoked:
            await ledger.record(session, TokenRevoked(actor=actor.id, role="admin", token=row["id"], holder=holder))
    return len(revoked)

"""Detects a connection pooler in transaction mode, behind which advisory locks seem to work but exclude nobody."""

from secrets import token_hex

from psycopg import AsyncConnection
from psycopg.rows import DictRow

ROUNDS = 3


class SharedSessions(Exception):
    """A connection does not have a Postgres session to itself."""


async def demand_own_sessions(one: AsyncConnection[DictRow], other: AsyncConnection[DictRow]) -> None:
    """Raise `SharedSessions` unless each connection has its own Postgres session.

    Each connection sets a session variable to a random mark, and must keep reading that mark back. A pooler that reuses
    its latest session shows the other connection's mark at once; a round-robin one shows it on the second read. Testing
    with a lock instead would leave the lock behind in the pool.
    """
    marks = {one: token_hex(8), other: token_hex(8)}
    for connection, mark in marks.items():
        await connection.execute(f"SET countersign.probe = '{mark}'".encode(), prepare=False)
    for connection in [one, one, other, other] * ROUNDS:
        seen = await connection.execute("SELECT current_setting('countersign.probe', true) AS mark", prepare=False)
        if await seen.fetchone() != {"mark": marks[connection]}:
            raise SharedSessions

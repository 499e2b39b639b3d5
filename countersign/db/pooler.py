"""Tells a pooler in transaction mode, behind which advisory locks would seem to work and exclude nobody."""

from secrets import token_hex

from psycopg import AsyncConnection
from psycopg.rows import DictRow

ROUNDS = 3


class SharedSessions(Exception):
    """A connection does not have a Postgres session to itself."""


async def demand_own_sessions(one: AsyncConnection[DictRow], other: AsyncConnection[DictRow]) -> None:
    """Each connection marks its session, and must keep finding its own mark. A lock would be left behind in the pool.

    A pooler that reuses its latest session shows the other's mark. One that takes turns shows it on the second look.
    """
    marks = {one: token_hex(8), other: token_hex(8)}
    for connection, mark in marks.items():
        await connection.execute(f"SET countersign.probe = '{mark}'".encode(), prepare=False)
    for connection in [one, one, other, other] * ROUNDS:
        seen = await connection.execute("SELECT current_setting('countersign.probe', true) AS mark", prepare=False)
        if await seen.fetchone() != {"mark": marks[connection]}:
            raise SharedSessions

"""Tells whether a replica is using the database, from traces that every release leaves in Postgres."""

from psycopg import AsyncConnection
from psycopg.rows import DictRow

SILENT_SECONDS = 12  # a replica gives up its locks after 10 s of silence
STARTING_SECONDS = 30

# A replica's sessions are recognized by their latest statements: `Locks` pings each second until the replica's last job
# has ended, and `Pool` sets up its connections before that begins. A dead process's sessions end with it, but a dead
# machine's linger, so only recent activity counts.
_SESSIONS = """
    SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND (
        query LIKE 'SELECT CASE verb WHEN ''take''%%' AND state_change > now() - make_interval(secs => %(silent)s)
        OR query LIKE 'SET idle_in_transaction%%' AND state_change > now() - make_interval(secs => %(starting)s))"""
# Heartbeats are checked too, since Postgres hides the statements of other roles, and all with track_activities off.
_HEARTBEATS = "SELECT FROM procrastinate_workers WHERE last_heartbeat > now() - make_interval(secs => %(silent)s)"


async def is_any_replica_alive(connection: AsyncConnection[DictRow]) -> bool:
    """True while one is starting, running or finishing its jobs. The job queue's tables must exist."""
    ages = {"silent": SILENT_SECONDS, "starting": STARTING_SECONDS}
    return bool((await connection.execute(f"{_SESSIONS} UNION ALL {_HEARTBEATS}", ages)).rowcount)

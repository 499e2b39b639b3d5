"""Hands a closed connection's Postgres process to the next one that is opened, as PgBouncer's session mode does.

A replica opens a dozen connections, and a new process costs more to start and warm up than all that a story asks of it.
Replicas that run as processes of their own, as in the fault stories, get new ones.
"""

from psycopg import AsyncConnection, pq

# DISCARD ALL, less the plans that make a warm process quick.
END_THE_SESSION = b"UNLISTEN *; DEALLOCATE ALL; DISCARD TEMP; RESET ALL; SELECT pg_advisory_unlock_all()"


class KeptBackends:
    def __init__(self):
        self._idle = []

    def serve(self, url, monkeypatch):
        """Until the test ends, for the connections to this address."""
        connect, close, lent = AsyncConnection.connect, AsyncConnection.close, set()

        async def connect_to_a_kept_one(conninfo="", **options):
            if conninfo == url and self._idle:
                connection = AsyncConnection(self._idle.pop())
                connection.row_factory = options.get("row_factory", connection.row_factory)
                await connection.set_autocommit(options.get("autocommit", False))
            else:
                connection = await connect(conninfo, **options)
            if conninfo == url:
                lent.add(connection)
            return connection

        async def close_and_keep(connection):
            if connection in lent and not connection.lock.locked() and _end_the_session(connection.pgconn):
                self._idle.append(connection.pgconn)
                connection.pgconn = pq.PGconn.connect_start(b"not a connection")
            await close(connection)

        monkeypatch.setattr(AsyncConnection, "connect", connect_to_a_kept_one)
        monkeypatch.setattr(AsyncConnection, "close", close_and_keep)

    def close(self):
        while self._idle:
            self._idle.pop().finish()


def _end_the_session(backend):
    """False if it is busy, in a transaction or broken."""
    if backend.transaction_status != pq.TransactionStatus.IDLE:
        return False
    has_ended = backend.exec_(END_THE_SESSION).status == pq.ExecStatus.TUPLES_OK
    while has_ended and backend.notifies():
        pass
    return has_ended

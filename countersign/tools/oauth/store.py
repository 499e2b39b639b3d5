"""Logins in Postgres, encrypted with a key that is kept elsewhere."""

import asyncio
import secrets
import time
from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

import psycopg
from cryptography.fernet import Fernet, InvalidToken

from countersign.db.database import Database
from countersign.settings.environment import Settings
from countersign.tools.http_client import NoToken
from countersign.tools.oauth.login import Login

KEY_FILE = "oauth.key"
SET_THE_KEY = "Set OAUTH_ENCRYPTION_KEY to 32 or more random characters (`openssl rand -hex 32`), the same everywhere."
TRIES_TO_SAVE = 20
LOCK_SECONDS = 45  # longer than a refresh and its saving can take


class LoginStore:
    """It connects for each use. That is rare, and may come before the replica's pool has opened."""

    def __init__(self, database_url: str, settings: Settings) -> None:
        self._database = Database(database_url)
        self._settings = settings

    @asynccontextmanager
    async def lock(self, server: str) -> AsyncIterator[None]:
        """Across replicas. A refresh token that is used twice can end the whole login."""
        async with await self._database.connect() as connection:
            # So that Postgres frees the lock of a machine that has died.
            await connection.execute(
                "SET tcp_keepalives_idle = 6; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3"
            )
            take = "SELECT WHERE pg_try_advisory_lock(hashtextextended(%s, 0))"
            deadline = time.monotonic() + LOCK_SECONDS
            while not (await connection.execute(take, [f"login {server}"])).rowcount:
                if time.monotonic() >= deadline:
                    raise NoToken("Another replica began to renew its login, and has not finished.")
                await asyncio.sleep(0.05)
            yield

    async def read(self, server: str) -> Login | None:
        row = None
        async with await self._database.connect() as connection:
            with suppress(psycopg.errors.UndefinedTable):  # nothing has migrated this database yet
                cursor = await connection.execute("SELECT sealed FROM logins WHERE server = %s", [server])
                row = await cursor.fetchone()
        if not row:
            return None
        if not (key := key_of(self._settings)):
            raise NoToken("Its login is stored, but OAUTH_ENCRYPTION_KEY is not set here. Set it as for the login.")
        try:
            return Login.model_validate_json(_cipher(key).decrypt(row["sealed"]))
        except InvalidToken:
            raise NoToken(
                "Its login was stored under another OAUTH_ENCRYPTION_KEY. Set that one, or `countersign login` again."
            ) from None

    async def save(self, server: str, login: Login) -> None:
        """Hold the lock. The new refresh token exists only here, so it is held through a short outage."""
        key = key_of(self._settings)
        assert key
        sealed = _cipher(key).encrypt(login.model_dump_json().encode())
        upsert = "INSERT INTO logins VALUES (%s, %s) ON CONFLICT (server) DO UPDATE SET sealed = excluded.sealed"
        for tries_left in reversed(range(TRIES_TO_SAVE)):
            try:
                async with await self._database.connect() as connection:
                    await connection.execute(upsert, [server, sealed])
                return
            except psycopg.OperationalError:
                if not tries_left:
                    raise
                await asyncio.sleep(1)

    async def forget(self, server: str) -> None:
        async with await self._database.connect() as connection:
            await connection.execute("DELETE FROM logins WHERE server = %s", [server])


def key_of(settings: Settings) -> str | None:
    """The embedded database serves one machine, so its key may be a file there."""
    if settings.oauth_encryption_key:
        return settings.oauth_encryption_key.get_secret_value()
    if not settings.database_url:
        with suppress(OSError):
            return (settings.countersign_data / KEY_FILE).read_text(encoding="utf-8").strip()
    return None


def make_key_file(data: Path) -> None:
    """For its owner alone. Of two that are made at once, the first stands."""
    with NamedTemporaryFile("w", dir=data) as draft, suppress(FileExistsError):
        print(secrets.token_hex(32), file=draft, flush=True)
        (data / KEY_FILE).hardlink_to(draft.name)


def _cipher(key: str) -> Fernet:
    return Fernet(urlsafe_b64encode(sha256(key.encode()).digest()))

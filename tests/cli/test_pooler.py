"""The real PgBouncer. Without it these tests are skipped, and the run ends by saying so. Where CI is set, they fail."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from cli.commands.doctor.database import examine_database
from cli.resources import open_database
from countersign.settings.environment import Settings
from countersign.settings.errors import UsageError
from tests.harness.company_server import free_port
from tests.harness.world import MINA

MISSING = "PgBouncer is not installed. On Debian: sudo apt-get install pgbouncer"


@contextmanager
def pgbouncer(url, settings):
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(MISSING)
    behind, port = conninfo_to_dict(url), free_port()
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as file:
        file.write(
            f"[databases]\npooled = host={behind['host']} dbname={behind['dbname']} user={behind['user']}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\n{settings}\n"
        )
        file.flush()
        # It refuses to be root, and the embedded Postgres, as root, lets only its own user at the socket.
        Path(behind["host"]).parent.chmod(0o711)  # the tests' own temporary folder
        user = ["--user", Path(behind["host"]).owner().replace("root", "nobody")] if os.geteuid() == 0 else []
        with subprocess.Popen([program, "--quiet", *user, file.name]) as process:
            try:
                yield _when_it_answers(f"postgresql://me@127.0.0.1:{port}/pooled", process)
            finally:
                process.kill()


def _when_it_answers(url, process):
    while process.poll() is None:
        try:
            psycopg.connect(url).close()
        except psycopg.OperationalError:
            time.sleep(0.02)
        else:
            return url
    raise AssertionError("PgBouncer did not start")


async def warm(url, sessions):
    """Leave the pool with this many idle sessions, as other clients would."""
    async with AsyncExitStack() as stack:
        for _ in range(sessions):
            connection = await stack.enter_async_context(await psycopg.AsyncConnection.connect(url))
            await connection.execute("SELECT 1")


@pytest.mark.parametrize(
    "settings",
    [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1",
        "pool_mode = transaction\nserver_reset_query_always = 1",
    ],
)
async def test_transaction_mode_is_refused_before_anything_is_locked(postgres, monkeypatch, tmp_path, settings):
    monkeypatch.chdir(tmp_path)
    with pgbouncer(postgres.url, settings) as url:
        monkeypatch.setenv("DATABASE_URL", url)
        for sessions in (1, 2, 3):
            await warm(url, sessions)
            diagnosis = await examine_database(Settings())
            assert diagnosis.state == "FAILED" and "session mode" in diagnosis.detail
        with pytest.raises(UsageError, match="session mode"):
            async with open_database():
                pass
        with psycopg.connect(postgres.url) as direct:
            assert not direct.execute("SELECT FROM pg_locks WHERE locktype = 'advisory'").rowcount


async def test_session_mode_carries_a_request_through(world, postgres, monkeypatch):
    with pgbouncer(postgres.url, "pool_mode = session\ndefault_pool_size = 40") as world.database_url:
        monkeypatch.setenv("DATABASE_URL", world.database_url)
        diagnoses = await asyncio.gather(*(examine_database(Settings()) for _ in range(2)))
        assert [each.state for each in diagnoses] == ["ok", "ok"]
        await world.start()
        await world.click(MINA, await world.request(), "Approve")
        await world.stop()
    assert world.company.refunds == [60_000]

"""A Postgres with max_connections at 20, of which a user that is no superuser gets 17."""

import asyncio
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from cli.commands.doctor.database import examine_database
from cli.errors import explained
from cli.resources import open_database
from countersign.db.database import Database, owes_an_ack
from countersign.db.pool import SINGLES, ConnectionBudget
from countersign.settings.environment import Settings, load_settings
from countersign.settings.errors import ConfigError, UsageError
from tests.harness.cluster import BANK_POLICY, USUAL, BreakablePostgres, running_cluster
from tests.harness.world import MINA

# So that each call is stored, and judged again, in a transaction.
COUNTING_POLICY = BANK_POLICY.replace("amount > 100 and amount < 1000", "amount > 100 and last_24h.count < 1000")


@pytest.fixture(scope="module")
def small_url():
    with TemporaryDirectory() as folder:
        postgres = BreakablePostgres(Path(folder))
        with psycopg.connect(postgres.url, autocommit=True) as admin:
            admin.execute("ALTER SYSTEM SET max_connections = 20")
            admin.execute("ALTER SYSTEM SET fsync = off")
            admin.execute("CREATE USER bot")
            admin.execute("GRANT CREATE ON SCHEMA public TO bot")
        asyncio.run(postgres.crash())
        asyncio.run(postgres.start())
        yield make_conninfo(postgres.url, user="bot")
        postgres.close()


async def test_two_replicas_and_a_command_fit_through_a_burst(
    small_url, replica_forks, mcp_forks, tmp_path, monkeypatch
):
    async with running_cluster(tmp_path, small_url, COUNTING_POLICY, mcp_forks) as cluster:
        cluster.slack.ack_timeout = 10
        cluster.replicas.hurry(replica_forks)
        replicas = await asyncio.gather(
            *(cluster.replicas.start(DATABASE_CONNECTIONS=6, PGAPPNAME=name) for name in ("one", "two"))
        )
        await cluster.slack.connected(2)

        async def approval(order):
            dm, card = await cluster.request(order)
            assert await cluster.slack.click(MINA, card, "Approve")
            await cluster.answer(dm)

        orders = [f"BURST{number}" for number in range(16)]
        burst, peak = asyncio.gather(*map(approval, orders)), Counter()
        monkeypatch.setenv("DATABASE_URL", small_url)
        async with open_database() as command:

            async def is_over():
                nonlocal peak
                sessions = await command.rows("SELECT * FROM pg_stat_activity WHERE application_name <> ''")
                peak |= Counter(each["application_name"] for each in sessions)
                peak |= Counter("listening" for each in sessions if each["query"].startswith("LISTEN"))
                return burst.done()

            await cluster.slack.until(is_over, 60)
        await burst
        assert peak["one"] in range(1, 7) and peak["two"] in range(1, 7) and peak["listening"] == 2
        assert [cluster.bank.paid(order) for order in orders] == [[USUAL]] * len(orders)
        assert [(await replica.readiness())[0] for replica in replicas] == [200, 200]
        assert "job_delayed" not in cluster.replicas.logs


@pytest.mark.parametrize(
    ("connections", "state", "words"),
    [
        (6, "ok", "max_connections is 20. Less 3 that are reserved or used by others, and 3 for a command, that is"),
        (7, "ok", "room for 2 replicas"),
        (8, "warning", "A rolling restart runs two at once"),
        (16, "FAILED", "Set DATABASE_CONNECTIONS=7 for two"),
    ],
)
async def test_doctor_does_the_sum(small_url, connections, state, words):
    diagnosis = await examine_database(Settings(database_url=small_url, database_connections=connections))
    assert diagnosis.state == state and words in diagnosis.detail


def test_a_full_postgres_is_told_from_one_that_is_down(small_url):
    taken = []
    with pytest.raises(UsageError, match="no connection to spare"), explained():
        taken.extend(psycopg.connect(small_url) for _ in range(20))
    for connection in taken:
        connection.close()


async def test_transactions_that_need_a_second_connection_do_not_deadlock(database_url):
    async with Database(database_url, ConnectionBudget(6)) as database:

        async def nested(number):
            owes_an_ack.set(number % 2 == 0)
            async with database.exclusively(f"key {number}"):
                return await database.rows("SELECT 1 AS it")

        assert await asyncio.gather(*map(nested, range(20))) == [[{"it": 1}]] * 20


def test_every_budget_is_shared_out_whole_and_one_below_six_is_refused(monkeypatch):
    for budget in map(ConnectionBudget, range(6, 100)):
        assert budget.for_acks >= 1 and budget.for_work >= 2
        assert budget.for_acks + budget.for_work + SINGLES == budget.connections
    monkeypatch.setenv("DATABASE_CONNECTIONS", "5")
    with pytest.raises(ConfigError, match=r"DATABASE_CONNECTIONS: .* 6"):
        load_settings()

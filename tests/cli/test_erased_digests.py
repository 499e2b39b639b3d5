"""After a purge, the database holds no digest against which a guess at the erased content could be checked."""

from datetime import timedelta
from importlib.resources import files

from cli.commands.verify import verify
from countersign.ledger.totals import forget_the_past
from countersign.records.purge import purge, purge_calls_of_clients
from tests.cli.test_records import tables_holding
from tests.harness.gateway import GATEWAY_POLICY, HELPDESK, api, mcp_session, start_gateway
from tests.harness.world import MINA

RULES = """tools:
  issue_refund:
    facts: {order: {tool: get_order, args: {order_id: order_id}}}
    totals: {week: {per: order_id, hours: 168}}
"""
_DIGESTS = """
    SELECT record -> 'caller' ->> 'fingerprint' AS digest FROM actions WHERE conversation IS NULL
    UNION SELECT json_array_elements_text(record -> 'assessment' -> 'lookups') FROM actions
    UNION SELECT digest FROM posts WHERE subject LIKE 'A-%'
    UNION SELECT key FROM total_entries WHERE length(key) > 20
    UNION SELECT encode(salt, 'hex') FROM seals JOIN events ON event = id WHERE action IS NOT NULL"""


async def finish_a_call_by_each_way_in(world):
    await start_gateway(world, GATEWAY_POLICY + RULES)
    await world.request()
    await api(world, "POST", body={"tool": "deploy", "arguments": {"service": "web"}}, key="first")
    async with mcp_session(world, HELPDESK) as session:
        await session.call_tool("issue_refund", {"order_id": "C003", "amount": 60_000, "reason": "late"})
    await world.settle()
    for card in world.cards():
        await world.click(MINA, card, "Approve")
    await api(world, "POST", "/A-1002/claim", {"reports": False})
    await world.settle()


async def purge_everything(world):
    later = world.clock.now() + timedelta(days=2)
    assert await purge(world.ledger.database, later, later) == 1
    assert await purge_calls_of_clients(world.ledger.database, later, later) == 2
    await forget_the_past(world.ledger.database, later)


async def test_a_purge_leaves_no_digest_of_the_arguments_and_the_seal_holds(world, monkeypatch):
    await finish_a_call_by_each_way_in(world)
    digests = [row["digest"] for row in await world.sql(_DIGESTS) if row["digest"]]
    assert len(digests) > 8
    await purge_everything(world)
    assert [tables for digest in digests if (tables := await tables_holding(world, digest))] == []
    monkeypatch.setenv("DATABASE_URL", world.database_url)
    assert await verify(None)


async def test_the_migration_removes_what_the_purges_of_the_last_release_left(world):
    await finish_a_call_by_each_way_in(world)
    (key,) = [row["call_key"] for row in await world.sql("SELECT call_key FROM actions WHERE id = 1003")]
    await purge_everything(world)
    await world.sql(
        """UPDATE actions SET call_key = %(key)s,
           record = replace(record::text, '"helpdesk"', %(caller)s)::json
           WHERE id = 1003""",
        key=key,
        caller=f'"helpdesk","fingerprint":"{key[:32]}"',
    )
    assert await tables_holding(world, key[:32]) == {"actions"}
    (script,) = [each for each in (files("countersign.db") / "migrations").iterdir() if "erased_digests" in each.name]
    for statement in script.read_text().partition("-- What earlier purges left.")[2].split(";")[:-1]:
        await world.sql(statement)
    assert await tables_holding(world, key[:32]) == set()
    assert (await api(world, "GET", "/A-1003", token=HELPDESK))[1]["state"] == "done"

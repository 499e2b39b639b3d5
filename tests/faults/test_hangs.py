"""Things that freeze with their connections open, as they do when a network fails."""

import asyncio

import pytest
import pytest_asyncio

from tests.harness.cluster import FREE, USUAL
from tests.harness.relay import Relay
from tests.harness.world import MINA, PAT

pytestmark = pytest.mark.asyncio(loop_scope="module")

CLUSTER = {"model": {"name": "bedrock_converse:stub", "timeout": 5}}
TIMINGS = {"database_silence": 2, "slow_model_after": 0.2}

PAUSE_LOCK = "hashtextextended('pause', 0)"


@pytest_asyncio.fixture(autouse=True, loop_scope="module")
async def no_replica_is_left(cluster):
    """Each story needs to know which replica does the work."""
    yield
    await asyncio.gather(*(replica.kill() for replica in cluster.replicas.running))


async def start_alone(cluster, **variables):
    await cluster.slack.drop_sockets(silently=True)  # as Slack does with a socket that has stopped answering
    replica = await cluster.replicas.start(**variables)
    await cluster.slack.connected(1)
    return replica


async def state_of(cluster, order):
    return (await cluster.sql("SELECT state FROM actions WHERE arguments ->> 'order_id' = %s", order))[0]["state"]


async def until_state(cluster, order, state):
    async def is_there():
        return await state_of(cluster, order) == state

    await cluster.slack.until(is_there, 30)


async def test_a_replica_freezes_with_locks_and_a_tool_in_hand_and_wakes_after_another_took_over(cluster):
    slack, bank = cluster.slack, cluster.bank
    sleeper = await start_alone(cluster)
    dm, card = await cluster.request("INSIDE", "until-thaw")
    await slack.click(MINA, card, "Approve")
    await slack.until(lambda: bank.paid("INSIDE"))
    other_dm, other_card = await cluster.request("OTHER")

    async with await cluster.connect() as blocker:  # so that it is caught inside a transaction too
        cluster.bedrock.delay, asked = 1, cluster.bedrock.requests
        thinking = await cluster.ask("THINKING", amount=FREE)  # the model's answer will be there when it wakes
        await slack.until(lambda: cluster.bedrock.requests > asked)
        cluster.bedrock.delay = 0
        await blocker.execute(f"SELECT pg_advisory_lock({PAUSE_LOCK})")
        unanswered = asyncio.create_task(slack.command(PAT, "resume"))
        await slack.until(lambda: cluster.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
        with sleeper.frozen():
            unanswered.cancel()
            await blocker.close()
            await start_alone(cluster)
            assert await slack.click(MINA, other_card, "Approve")
            await cluster.answer(other_dm)
            await cluster.answer(thinking)
            await cluster.answer(dm, "no answer came")
            await slack.until(lambda: cluster.sql(f"SELECT 1 WHERE pg_try_advisory_xact_lock({PAUSE_LOCK})"))
            (bank.folder / "until-thaw").touch()

    await until_state(cluster, "INSIDE", "done")  # it kept the tool's answer
    await sleeper.ready()
    await slack.send_dm(thinking.user, "thanks", thinking)
    await cluster.answer(thinking, "Heard: thanks")
    await cluster.settle()
    assert [bank.paid(order) for order in ("INSIDE", "OTHER", "THINKING")] == [[USUAL], [USUAL], [FREE]]
    assert sum("Result" in each.plain for each in slack.messages(thinking.user, thinking)) == 1


async def test_a_replica_that_froze_after_its_claim_sends_nothing_when_it_wakes(cluster):
    slack = cluster.slack
    sleeper = await start_alone(cluster)
    dm, card = await cluster.request("CLAIMED")
    await cluster.settle()
    async with await cluster.connect() as blocker:
        await cluster.hold_conversation(blocker, dm)
        assert await slack.click(MINA, card, "Approve")
        await blocker.execute("BEGIN; SELECT FROM actions WHERE arguments ->> 'order_id' = 'CLAIMED' FOR NO KEY UPDATE")
        await blocker.execute("SELECT pg_advisory_unlock_all()")
        await slack.until(lambda: cluster.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'"))
        with sleeper.frozen():
            await blocker.execute("COMMIT")  # the claim goes through, and its answer waits for the sleeper
            await until_state(cluster, "CLAIMED", "running")
            await start_alone(cluster)
            await cluster.answer(dm, "no answer came")
            await slack.click(PAT, await cluster.card("CLAIMED", PAT), "It did not run")
            await until_state(cluster, "CLAIMED", "failed")
    await sleeper.ready()
    await cluster.settle()
    assert await sleeper.terminate() == 0
    assert not cluster.bank.paid("CLAIMED") and await state_of(cluster, "CLAIMED") == "failed"


async def test_postgres_stops_answering_and_closes_nothing(cluster, monkeypatch):
    slack, bank = cluster.slack, cluster.bank
    with Relay(cluster.database_url) as network:
        replica = await start_alone(cluster, DATABASE_URL=network.url)
        waiting_dm, waiting_card = await cluster.request("WAITING")
        running_dm, running_card = await cluster.request("RUNNING", "until-silence")
        await slack.click(MINA, running_card, "Approve")
        await slack.until(lambda: bank.paid("RUNNING"))

        with network.silent(), monkeypatch.context() as meanwhile:
            meanwhile.setattr(slack, "ack_timeout", 3)
            (bank.folder / "until-silence").touch()  # the tool answers while nothing can be stored
            dm = await cluster.ask("DURING")
            click = asyncio.create_task(slack.click(MINA, waiting_card, "Approve"))
            status, parts = await replica.readiness()
            assert status == 503 and not parts["database"]
            await slack.wait_for("#approvals", "I couldn't confirm that")
            assert not (await replica.readiness())[1]["locks"] and not dm.acked

        await replica.ready()
        assert await cluster.card("DURING")  # Slack sent it again
        assert "on RUNNING" in await cluster.answer(running_dm)
        click.cancel()
        assert await slack.click(MINA, waiting_card, "Approve")
        await cluster.answer(waiting_dm)
        await cluster.settle()
    assert bank.paid("WAITING") == bank.paid("RUNNING") == [USUAL] and len(cluster.cards("DURING")) == 1


async def test_twenty_model_calls_never_answer(cluster):
    slack = cluster.slack
    replica = await start_alone(cluster, DATABASE_CONNECTIONS=6)
    cluster.bedrock.fail("hang", times=20)
    stuck = await asyncio.gather(*(cluster.ask(f"STUCK{number}", amount=FREE) for number in range(20)))
    await slack.until(lambda: not cluster.bedrock.failures)

    async def counts_them():
        status, parts = await replica.readiness()
        return status == 200 and parts.get("slow_model_calls") == 20

    await slack.until(counts_them)
    dm, card = await cluster.request("MEANWHILE")
    assert await slack.click(MINA, card, "Approve")
    await cluster.answer(dm)
    assert "slow_model_calls" in (await replica.readiness())[1]  # so it did not wait for them

    for each in stuck:
        await cluster.answer(each, "couldn't get an answer from the model in time")
    assert "slow_model_calls" not in (await replica.readiness())[1]
    assert not [call for call in cluster.bank.calls if call["order_id"].startswith("STUCK")]

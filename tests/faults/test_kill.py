import asyncio

import pytest

from tests.harness.cluster import FREE, USUAL
from tests.harness.world import MINA, PAT

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_kill_9_at_each_point_of_a_request(cluster):
    """One kill, with a request held at each point."""
    slack, bank = cluster.slack, cluster.bank
    (doomed,) = await cluster.start()
    orders = ("VOTED", "INSIDE", "UNSTORED", "ANSWERED")
    reasons = {"INSIDE": "until-never", "UNSTORED": "until-locked"}
    requests = {order: await cluster.request(order, reasons.get(order, "damaged")) for order in orders}
    await cluster.settle()

    async def held_in_the_model(work):
        cluster.bedrock.fail("hang")
        await work
        await slack.until(lambda: not cluster.bedrock.failures)

    async with await cluster.connect() as blocker:
        dm, card = requests["VOTED"]  # between the vote and the resume
        await cluster.hold_conversation(blocker, dm)
        assert await slack.click(MINA, card, "Approve")

        for order in ("INSIDE", "UNSTORED"):
            assert await slack.click(MINA, requests[order][1], "Approve")
        await slack.until(lambda: bank.paid("INSIDE") and bank.paid("UNSTORED"))

        # Between the tool's answer and the checkpoint, for a reviewed call and for one that needs no review.
        await held_in_the_model(slack.click(MINA, requests["ANSWERED"][1], "Approve"))
        free = await cluster.ask("FREE", "until-free", FREE)
        await slack.until(lambda: bank.paid("FREE"))
        await held_in_the_model(asyncio.to_thread((bank.folder / "until-free").touch))

        cluster.bedrock.fail("hang")
        acked = await cluster.ask("ACKED")  # after the ack
        await slack.until(lambda: acked.acked and not cluster.bedrock.failures)

        await blocker.execute("BEGIN; SELECT FROM actions WHERE arguments ->> 'order_id' = 'UNSTORED' FOR UPDATE")
        (bank.folder / "until-locked").touch()  # the answer comes, and waits to be stored
        writing = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'"
        await slack.until(lambda: cluster.sql(f"SELECT 1 {writing}"))
        servers = bank.servers_of(doomed)
        await doomed.kill()
        await cluster.sql(f"SELECT pg_terminate_backend(pid) {writing}")
        for server in servers:
            server.kill()

    await cluster.start()
    assert await cluster.card("ACKED")
    for order, dm in (("VOTED", requests["VOTED"][0]), ("ANSWERED", requests["ANSWERED"][0]), ("FREE", free)):
        assert f"on {order}" in await cluster.answer(dm)
    for order in ("INSIDE", "UNSTORED"):
        dm, card = requests[order]
        await cluster.answer(dm, "no answer came")
        assert (await cluster.card(order, PAT)).buttons == ["It ran", "It did not run"]
        await slack.wait_for("#approvals", "no answer came", card)
        await slack.click(MINA, card, "It ran")
        assert "confirmed that the call ran" in await cluster.answer(dm)
    assert [bank.paid(order) for order in (*orders, "FREE", "ACKED")] == [[USUAL]] * 4 + [[FREE], []]

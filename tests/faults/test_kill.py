import asyncio

import pytest

from tests.harness.cluster import FREE, USUAL
from tests.harness.world import MINA, PAT

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_kill_9_at_each_point_of_a_request(rig):
    """One kill, with a request held at each point."""
    slack, bank = rig.slack, rig.bank
    (doomed,) = await rig.start()
    orders = ("VOTED", "INSIDE", "UNSTORED", "ANSWERED")
    reasons = {"INSIDE": "until-never", "UNSTORED": "until-locked"}
    requests = {order: await rig.request(order, reasons.get(order, "damaged")) for order in orders}
    await rig.settle()

    async def held_in_the_model(work):
        rig.bedrock.fail("hang")
        await work
        await slack.until(lambda: not rig.bedrock.failures)

    async with await rig.connect() as blocker:
        dm, card = requests["VOTED"]  # between the vote and the resume
        await blocker.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [f"{dm.channel}:{dm.ts}"])
        assert await slack.click(MINA, card, "Approve")

        for order in ("INSIDE", "UNSTORED"):
            assert await slack.click(MINA, requests[order][1], "Approve")
        await slack.until(lambda: bank.paid("INSIDE") and bank.paid("UNSTORED"))

        # Between the tool's answer and the checkpoint, for a reviewed call and for one that needs no review.
        await held_in_the_model(slack.click(MINA, requests["ANSWERED"][1], "Approve"))
        free = await rig.ask("FREE", "until-free", FREE)
        await slack.until(lambda: bank.paid("FREE"))
        await held_in_the_model(asyncio.to_thread((bank.folder / "until-free").touch))

        rig.bedrock.fail("hang")
        acked = await rig.ask("ACKED")  # after the ack
        await slack.until(lambda: acked.acked and not rig.bedrock.failures)

        await blocker.execute("BEGIN; SELECT FROM actions WHERE arguments ->> 'order_id' = 'UNSTORED' FOR UPDATE")
        (bank.folder / "until-locked").touch()  # the answer comes, and waits to be stored
        writing = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'"
        await slack.until(lambda: rig.sql(f"SELECT 1 {writing}"))
        servers = bank.servers_of(doomed)
        await doomed.kill()
        await rig.sql(f"SELECT pg_terminate_backend(pid) {writing}")
        for server in servers:
            server.kill()

    await rig.start()
    assert await rig.card("ACKED")
    for order, dm in (("VOTED", requests["VOTED"][0]), ("ANSWERED", requests["ANSWERED"][0]), ("FREE", free)):
        assert f"on {order}" in await rig.answer(dm)
    for order in ("INSIDE", "UNSTORED"):
        dm, card = requests[order]
        await rig.answer(dm, "no answer came")
        assert (await rig.card(order, PAT)).buttons == ["It ran", "It did not run"]
        await slack.wait_for("#approvals", "no answer came", card)
        await slack.click(MINA, card, "It ran")
        assert "confirmed that the call ran" in await rig.answer(dm)
    assert [bank.paid(order) for order in (*orders, "FREE", "ACKED")] == [[USUAL]] * 4 + [[FREE], []]

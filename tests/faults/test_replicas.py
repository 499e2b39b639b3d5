import asyncio

import pytest
import pytest_asyncio

from tests.harness.cluster import ESCALATING, EXPIRING, USUAL
from tests.harness.world import MINA, THEO, YUNA

pytestmark = pytest.mark.asyncio(loop_scope="module")

# Before and after the rival, so that each side wins some of the races.
HEAD_STARTS = (-0.2, -0.005, 0, 0.005, 0.2)
ENDINGS = {"approved", "rejected", "withdrawn", "expired"}


@pytest_asyncio.fixture(scope="module", loop_scope="module", autouse=True)
async def two_replicas(shared_rig):
    await shared_rig.start(2)


async def after(seconds, work):
    await asyncio.sleep(max(seconds, 0))
    return await work


async def test_the_same_event_to_both_starts_one_turn(rig):
    sent = rig.slack.delivery.send
    rig.slack.delivery.send = lambda payload, *_: asyncio.gather(sent(payload, 0, 0), sent(payload, 0, 1))
    dm = await rig.ask("TWICE")
    rig.slack.delivery.send = sent
    assert await rig.slack.redeliver(dm, everywhere=True)
    await rig.settle()
    assert len(rig.cards("TWICE")) == 1 and rig.bedrock.requests == 1


@pytest.mark.parametrize("rival", ["Approve", "Reject", "Edit", "Withdraw"])
async def test_approve_races_another_decision(rig, rival):
    slack = rig.slack
    for number, head_start in enumerate(HEAD_STARTS):
        dm, card = await rig.request(order := f"{rival}{number}")
        status = await slack.wait_for(dm.user, "Waiting for", dm)
        if rival in ("Reject", "Edit"):
            await slack.click(YUNA, card, rival)
            theirs = slack.submit(YUNA, {"Reason": "no"} if rival == "Reject" else {"Amount": "400"})
        elif rival == "Withdraw":
            theirs = slack.press(dm.user, status, status.blocks[-1]["elements"][0])
        else:
            theirs = slack.press(YUNA, card, card.blocks[-1]["elements"][0])
        ours = slack.press(MINA, card, card.blocks[-1]["elements"][0])  # the sandbox takes the sockets in turn
        await asyncio.gather(after(-head_start, ours), after(head_start, theirs))
        slack.close_modal(YUNA)
        await rig.answer(dm)

        events = await rig.events(order)
        (ending,) = [kind for kind in events if kind in ENDINGS]
        assert events.count("voted") == (ending == "approved")
        assert rig.bank.paid(order) == ([400 if "edited" in events else USUAL] if ending == "approved" else [])


async def test_approve_races_the_expiry(rig):
    async def race(order, head_start):
        dm, card = await rig.request(order, amount=EXPIRING)
        approve = {"block_id": "b", "action_id": "approve", "type": "button"}
        query = "SELECT id, 2.16 - extract(epoch FROM now() - created_at)::float AS left FROM actions WHERE "
        (row,) = await rig.sql(query + "arguments ->> 'order_id' = %s", order)
        await after(row["left"] - head_start, rig.slack.press(MINA, card, approve | {"value": f"{row['id']}:1:1"}))
        await rig.answer(dm)
        (ending,) = [kind for kind in await rig.events(order) if kind in ENDINGS]
        assert rig.bank.paid(order) == ([EXPIRING] if ending == "approved" else [])
        assert ending == "expired" or head_start > -0.1

    await asyncio.gather(*(race(f"Expiry{number}", start) for number, start in enumerate((*HEAD_STARTS, 0.02, 1))))


async def test_two_sweeps_make_one_escalation(rig):
    orders = [f"Silent{number}" for number in range(8)]
    await asyncio.gather(*(rig.ask(order, amount=ESCALATING) for order in orders))
    await asyncio.gather(*(rig.card(order, THEO) for order in orders))
    await rig.settle()
    for order in orders:
        assert (await rig.events(order)).count("escalated") == len(rig.cards(order, THEO)) == 1
        assert [message.pings for message in rig.slack.messages("#approvals", rig.cards(order)[0])] == [{THEO}]


async def test_a_rolling_restart_lets_a_slow_tool_finish(rig):
    dm, card = await rig.request("SLOW", "until-released")
    await rig.slack.click(MINA, card, "Approve")
    await rig.slack.until(lambda: rig.bank.paid("SLOW"))
    old = rig.replicas.running
    await rig.start()
    leaving = asyncio.gather(*(replica.terminate() for replica in old))
    await rig.slack.until(lambda: len(rig.slack.delivery.sockets) == 1)

    meanwhile, other_card = await rig.request("MEANWHILE")
    await rig.slack.click(MINA, other_card, "Approve")
    await rig.answer(meanwhile)
    await asyncio.sleep(11)  # until the new replica has taken the draining one for dead, and has its job
    (rig.bank.folder / "until-released").touch()
    assert "Refunded 500 on SLOW" in await rig.answer(dm)
    assert await leaving == [0, 0]
    assert rig.bank.paid("SLOW") == [USUAL] and "unknown" not in await rig.events("SLOW")

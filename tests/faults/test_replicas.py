import asyncio
import math

import pytest
import pytest_asyncio

from sandbox.surfaces import buttons_in
from tests.harness.cluster import ESCALATING, EXPIRING, USUAL
from tests.harness.world import MINA, THEO, YUNA

pytestmark = pytest.mark.asyncio(loop_scope="module")

# Before and after the rival, so that each side wins some of the races.
HEAD_STARTS = (-0.2, -0.005, 0, 0.005, 0.2)
ENDINGS = {"approved", "rejected", "withdrawn", "expired"}
VOTERS = """SELECT actor FROM events JOIN actions ON actions.id = action
            WHERE kind = 'voted' AND arguments ->> 'order_id' = %s"""


@pytest_asyncio.fixture(scope="module", loop_scope="module", autouse=True)
async def two_replicas(shared_cluster):
    await shared_cluster.start(2)


def button_of(message, action_id):
    (button,) = [each for each in buttons_in(message.blocks) if each["action_id"] == action_id]
    return button


async def after(seconds, work):
    await asyncio.sleep(max(seconds, 0))
    return await work


async def test_the_same_event_to_both_starts_one_turn(cluster):
    sent = cluster.slack.delivery.send
    cluster.slack.delivery.send = lambda payload, *_: asyncio.gather(sent(payload, 0, 0), sent(payload, 0, 1))
    dm = await cluster.ask("TWICE")
    cluster.slack.delivery.send = sent
    assert await cluster.slack.redeliver(dm, everywhere=True)
    await cluster.settle()
    assert len(cluster.cards("TWICE")) == 1 and cluster.bedrock.requests == 1


@pytest.mark.parametrize("rival", ["Approve", "Reject", "Edit", "Withdraw"])
async def test_approve_races_another_decision(cluster, rival):
    slack = cluster.slack
    for number, head_start in enumerate((-math.inf, *HEAD_STARTS, math.inf)):
        dm, card = await cluster.request(order := f"{rival}{number}")
        status = await slack.wait_for(dm.user, "Waiting for", dm)
        if rival in ("Reject", "Edit"):
            await slack.click(YUNA, card, rival)
            theirs = slack.submit(YUNA, {"Reason": "no"} if rival == "Reject" else {"Amount": "400"})
        elif rival == "Withdraw":
            theirs = slack.press(dm.user, status, button_of(status, "withdraw"))
        else:
            theirs = slack.press(YUNA, card, button_of(card, "approve"))
        ours = slack.press(MINA, card, button_of(card, "approve"))  # the sandbox takes the sockets in turn
        if math.isinf(head_start):  # the second click comes only once the first has been acknowledged
            for click in (ours, theirs) if head_start > 0 else (theirs, ours):
                await click
        else:
            await asyncio.gather(after(-head_start, ours), after(head_start, theirs))
        slack.close_modal(YUNA)
        await cluster.answer(dm)

        events = await cluster.events(order)
        *earlier, ending = endings = [kind for kind in events if kind in ENDINGS]
        assert not earlier or endings == ["approved", "withdrawn"]  # a call can be withdrawn until it is sent
        assert events.count("voted") == ("approved" in endings)
        assert cluster.bank.paid(order) == ([400 if "edited" in events else USUAL] if ending == "approved" else [])
        voters = await cluster.sql(VOTERS, order)
        has_won = [row["actor"] for row in voters] == [MINA]
        assert math.isfinite(head_start) or has_won == (head_start > 0)


async def test_approve_races_the_expiry(cluster):
    async def race(order, head_start):
        dm, card = await cluster.request(order, amount=EXPIRING)
        approve = {"block_id": "b", "action_id": "approve", "type": "button"}
        query = "SELECT id, 2.16 - extract(epoch FROM now() - created_at)::float AS left FROM actions WHERE "
        (row,) = await cluster.sql(query + "arguments ->> 'order_id' = %s", order)
        await after(row["left"] - head_start, cluster.slack.press(MINA, card, approve | {"value": f"{row['id']}:1:1"}))
        await cluster.answer(dm)
        (ending,) = [kind for kind in await cluster.events(order) if kind in ENDINGS]
        assert cluster.bank.paid(order) == ([EXPIRING] if ending == "approved" else [])
        assert ending == "expired" or head_start > -0.1
        return ending

    head_starts = (*HEAD_STARTS, 0.02, 1)
    endings = await asyncio.gather(*(race(f"Expiry{number}", start) for number, start in enumerate(head_starts)))
    # Approval must be able to win. Alone and at once, so that load cannot use up its time.
    assert "approved" in endings or await race("ExpiryAlone", math.inf) == "approved"


async def test_two_sweeps_make_one_escalation(cluster):
    orders = [f"Silent{number}" for number in range(8)]
    await asyncio.gather(*(cluster.ask(order, amount=ESCALATING) for order in orders))
    await asyncio.gather(*(cluster.card(order, THEO) for order in orders))
    await cluster.settle()
    for order in orders:
        assert (await cluster.events(order)).count("escalated") == len(cluster.cards(order, THEO)) == 1
        assert [message.pings for message in cluster.slack.messages("#approvals", cluster.cards(order)[0])] == [{THEO}]


async def test_a_rolling_restart_lets_a_slow_tool_finish(cluster):
    dm, card = await cluster.request("SLOW", "until-released")
    await cluster.slack.click(MINA, card, "Approve")
    await cluster.slack.until(lambda: cluster.bank.paid("SLOW"))
    old = cluster.replicas.running
    (last_old_worker,) = await cluster.sql("SELECT max(id) FROM procrastinate_workers")
    await cluster.start()
    leaving = asyncio.gather(*(replica.terminate() for replica in old))
    await cluster.slack.until(lambda: len(cluster.slack.delivery.sockets) == 1)
    again = asyncio.gather(*(replica.terminate() for replica in old))  # as a parent in its process group passes it on

    meanwhile, other_card = await cluster.request("MEANWHILE")
    await cluster.slack.click(MINA, other_card, "Approve")
    await cluster.answer(meanwhile)
    # Until the new replica has taken the draining one for dead, and has its job.
    taken_over = (
        "SELECT 1 FROM procrastinate_jobs WHERE task_name = 'advance' AND args -> 'ids' ? %s AND worker_id > %s"
    )
    await cluster.slack.until(lambda: cluster.sql(taken_over, f"{dm.channel}:{dm.ts}", last_old_worker["max"]), 20)
    (cluster.bank.folder / "until-released").touch()
    assert "Refunded 500 on SLOW" in await cluster.answer(dm)
    assert await leaving == await again == [0, 0]
    assert cluster.bank.paid("SLOW") == [USUAL] and "unknown" not in await cluster.events("SLOW")


async def test_a_call_that_outlasts_the_grace_time_is_left_to_a_person(cluster):
    await asyncio.gather(*(replica.terminate() for replica in cluster.replicas.running))
    hasty = await cluster.replicas.start(SHUTDOWN_GRACE_SECONDS=0.1)
    await cluster.slack.connected(1)
    dm, card = await cluster.request("CUT", "until-never")
    await cluster.slack.click(MINA, card, "Approve")
    await cluster.slack.until(lambda: cluster.bank.paid("CUT"))
    leaving = asyncio.create_task(hasty.terminate())
    assert await hasty.exit_code(timeout=24) == await leaving == 0  # the default would still be waiting
    await cluster.start()
    await cluster.answer(dm, "no answer came")
    assert cluster.bank.paid("CUT") == [USUAL]

import pytest
import pytest_asyncio

from tests.harness.cluster import USUAL
from tests.harness.world import MINA, PAT, YUNA

pytestmark = pytest.mark.asyncio(loop_scope="module")

TIMINGS = {"slack_timeout": 2, "slack_ping_every": 1}


@pytest_asyncio.fixture(scope="module", loop_scope="module", autouse=True)
async def replica(shared_cluster):
    await shared_cluster.start()


@pytest.mark.parametrize("fault", ["ratelimited", "500", "lost_answer", "hang"])
async def test_each_message_arrives_once(cluster, fault):
    slack = cluster.slack
    slack.fail("chat.postMessage", fault, times=2)
    dm, card = await cluster.request(order := f"ORDER_{fault}")
    await slack.wait_for(dm.user, "Waiting for", dm, 40)
    await cluster.settle()
    slack.fail("chat.postMessage", fault)
    slack.fail("chat.update", fault)
    await slack.click(MINA, card, "Approve")
    await cluster.answer(dm)
    await cluster.settle()
    status, answer = [each.plain for each in slack.messages(dm.user, dm) if "Working on it" not in each.plain]
    assert "Done" in status and "Refunded" in answer
    assert cluster.cards(order) == [card] and "Done" in card.plain and cluster.bank.paid(order) == [USUAL]


async def test_a_socket_that_goes_silent_is_replaced_even_if_the_first_try_fails(cluster):
    cluster.slack.delivery.handshakes_to_fail = 1
    await cluster.slack.drop_sockets(silently=True)
    await cluster.slack.connected(timeout=60)
    assert (await cluster.request("SOCKET"))[0].acked


async def test_removed_from_the_channel_it_asks_by_dm_and_tells_the_admins(cluster):
    slack = cluster.slack
    slack.channels["C0APPROVALS"].members.remove(slack.bot_user_id)
    dm = await cluster.ask("REMOVED")
    card, copy = await cluster.card("REMOVED", MINA), await cluster.card("REMOVED", YUNA)
    await slack.wait_for(PAT, "not_in_channel")
    await slack.click(MINA, card, "Approve")
    await cluster.answer(dm)
    await cluster.settle()
    assert cluster.bank.paid("REMOVED") == [USUAL] and not copy.buttons

import pytest
import pytest_asyncio

from tests.harness.cluster import BANK_POLICY, USUAL
from tests.harness.world import MINA, PAT

pytestmark = pytest.mark.asyncio(loop_scope="module")

RIG = {
    "policy": BANK_POLICY.replace("timeout_seconds: 60", "timeout_seconds: 3"),
    "model": {"name": "bedrock_converse:stub", "timeout": 2, "max_retries": 1},
}


@pytest_asyncio.fixture(scope="module", loop_scope="module", autouse=True)
async def replica(shared_rig):
    return (await shared_rig.start())[0]


async def replace_server(rig, replica):
    connections = replica.log.count("mcp_connected")
    rig.bank.servers_of(replica)[0].kill()
    await rig.slack.until(lambda: replica.log.count("mcp_connected") > connections, 40)


@pytest.mark.parametrize("fault", ["dies", "hangs"])
async def test_a_server_that_fails_inside_a_call_leaves_it_to_a_person(rig, replica, fault):
    dm, card = await rig.request(fault, "until-never")
    await rig.slack.click(MINA, card, "Approve")
    await rig.slack.until(lambda: rig.bank.paid(fault))
    if fault == "dies":
        await replace_server(rig, replica)
    await rig.answer(dm, "no answer came")
    await rig.slack.click(PAT, await rig.card(fault, PAT), "It did not run")
    assert "did not run" in await rig.answer(dm)
    assert rig.bank.paid(fault) == [USUAL]


async def test_a_call_waits_for_a_server_that_died_before_it(rig, replica):
    dm, card = await rig.request("BEFORE")
    rig.bank.servers_of(replica)[0].kill()
    await rig.slack.click(MINA, card, "Approve")
    assert "Refunded" in await rig.answer(dm)


async def test_a_frozen_server_is_sent_nothing(rig, replica):
    dm, card = await rig.request("FROZEN")
    rig.bank.servers_of(replica)[0].suspend()
    await rig.slack.click(MINA, card, "Approve")
    assert "Not run" in await rig.answer(dm)
    await replace_server(rig, replica)
    assert not rig.bank.paid("FROZEN")


async def test_an_approved_call_that_no_longer_fits_the_schema_is_stopped(rig, replica):
    dm, card = await rig.request("SCHEMA")
    (strict := rig.bank.folder / "strict").touch()
    await replace_server(rig, replica)
    await rig.slack.click(MINA, card, "Approve")
    assert "does not accept these arguments" in await rig.answer(dm)
    assert not rig.bank.paid("SCHEMA")
    strict.unlink()
    await replace_server(rig, replica)


@pytest.mark.parametrize("fault", ["ThrottlingException", "hang"])
async def test_a_model_that_fails_after_the_call_still_lets_the_requester_know_that_it_ran(rig, fault):
    rig.bedrock.fail(fault)  # once is ridden out
    dm, card = await rig.request(fault)
    rig.bedrock.fail(fault, times=2)
    await rig.slack.click(MINA, card, "Approve")
    assert "issue_refund" in await rig.answer(dm, "Sorry, I couldn't get an answer")
    await rig.slack.send_dm(dm.user, "thanks", dm)
    assert await rig.answer(dm, "Heard: thanks")
    assert rig.bank.paid(fault) == [USUAL]

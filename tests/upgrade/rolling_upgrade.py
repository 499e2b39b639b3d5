"""A replica of the release keeps working beside today's, on a database that today's has migrated.

It needs git and installs the release, so `make test` leaves it out:

    .venv/bin/pytest -s tests/upgrade/rolling_upgrade.py
"""

import asyncio
import itertools
import json
from contextlib import contextmanager

import pytest

from tests.harness.cluster import FREE, USUAL, running_cluster
from tests.harness.world import MINA, PAT
from tests.upgrade.release import install_release

OLD, NEW = 0, 1  # their sockets, in the order in which they connect
MIGRATIONS = "SELECT name FROM migrations ORDER BY name"


@pytest.fixture
async def cluster(postgres, tmp_path):
    async with running_cluster(tmp_path, postgres.create()) as cluster:
        cluster.slack.ack_timeout = cluster.slack.trigger_lifetime = 10  # a busy machine must not pass for a fault
        yield cluster
    assert not cluster.slack.refusals and not cluster.bedrock.complaints


@contextmanager
def through(slack, socket):
    """Sends all to one replica, which then also runs the jobs that follow."""
    send = slack.delivery.send
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slack.delivery, "send", lambda payload, attempt=0, *_, **__: send(payload, attempt, socket))
        yield


async def ask_through(cluster, socket, order_id, amount=USUAL):
    with through(cluster.slack, socket):
        return await cluster.ask(order_id, amount=amount)


def complaints_of(replica):
    lines = [json.loads(line) for line in replica.log.splitlines() if line.startswith("{")]
    return [line for line in lines if line["level"] in ("error", "critical")]


@pytest.mark.timeout(600)
async def test_requests_pass_between_the_release_and_todays_code(cluster):
    slack, bank, replicas = cluster.slack, cluster.bank, cluster.replicas
    release = (install_release() / ".venv/bin/countersign", "run")
    old = await replicas.launch(release).ready()
    await slack.connected(1)
    threads = {"BEFORE": await ask_through(cluster, OLD, "BEFORE")}
    await slack.click(MINA, await cluster.card("BEFORE"), "Edit")
    # Often enough for its connections to prepare their statements, which a migration can spoil.
    for order in (f"WARM{n}" for n in range(12)):
        threads[order] = await ask_through(cluster, OLD, order)
        await slack.click(MINA, await cluster.card(order), "Approve")
    await cluster.settle()
    released = await cluster.sql(MIGRATIONS)

    (new,) = await cluster.start()
    added = [row["name"] for row in await cluster.sql(MIGRATIONS) if row not in released]
    with through(slack, NEW):
        assert await slack.submit(MINA, {"Amount": "400"}) == {}
    paid = dict.fromkeys(threads, USUAL) | {"BEFORE": 400}

    for asked, decided, label in itertools.product((OLD, NEW), (OLD, NEW), ("Approve", "Edit", "Reject")):
        order = f"{label}{asked}{decided}"
        threads[order] = dm = await ask_through(cluster, asked, order)
        card = await cluster.card(order)
        with through(slack, decided):
            await slack.send_dm(dm.user, "Any news?", thread=dm)
            assert await slack.click(MINA, card, label)
            if form := {"Edit": {"Amount": "300"}, "Reject": {"Reason": "no"}}.get(label):
                assert await slack.submit(MINA, form) == {}
        await cluster.answer(dm, "Heard: Any news?")
        paid[order] = {"Approve": USUAL, "Edit": 300}.get(label)

    threads["BOTH"], paid["BOTH"] = await cluster.ask("BOTH"), USUAL
    card = (await cluster.card("BOTH")).snapshot()
    assert all(await asyncio.gather(*(slack.click(MINA, card, "Approve", socket=each) for each in (OLD, NEW))))
    await cluster.settle()

    await slack.command(PAT, "pause")
    for socket in (OLD, NEW):
        order = f"PAUSED{socket}"
        threads[order], paid[order] = await ask_through(cluster, socket, order, FREE), FREE
        await cluster.answer(threads[order], "paused the agent")
        assert not bank.paid(order)
    await slack.command(PAT, "resume")

    threads["AFTER"], paid["AFTER"] = await ask_through(cluster, OLD, "AFTER"), USUAL
    card = await cluster.card("AFTER")
    await cluster.settle()
    await old.terminate()
    assert await slack.click(MINA, card, "Approve")
    await cluster.settle()

    assert {order: bank.paid(order) for order in paid} == {order: [n] if n else [] for order, n in paid.items()}
    for order, dm in threads.items():
        assert sum(each.plain.startswith("Result") for each in slack.messages(dm.user, dm)) == 1, order
        assert [card.buttons for card in cluster.cards(order)] == [[]] * (paid[order] != FREE), order
    assert complaints_of(old) == complaints_of(new) == []

    restarted = replicas.launch(release)
    if added:
        assert await restarted.exit_code() != 0 and "from a later release" in restarted.log
    else:
        await restarted.ready()
    print(f"\n{len(threads)} requests. Migrations applied beside the release: {', '.join(added) or 'none'}.")

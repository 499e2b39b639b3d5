"""One stored row that cannot be read holds up no other request."""

from datetime import UTC, datetime

import pytest

from cli.commands.requests import describe, listing
from cli.errors import explained
from countersign.settings.errors import UsageError
from tests.harness.scripted_model import refund
from tests.harness.world import ALEX, JIWOO, MINA, PAT, THEO, ref_of, with_gate

MODE_OF_THE_FUTURE = '{"format": 2, "request": {"asker": {}}, "autonomy": {"mode": "made-up-secret"}}'


async def spoil(world, record=MODE_OF_THE_FUTURE):
    """Overwrites the record of A-1001, and returns what it was."""
    (row,) = await world.sql("SELECT record::text FROM actions WHERE id = 1001")
    await world.sql("UPDATE actions SET record = %(record)s WHERE id = 1001", record=record)
    return row["record"]


def reports(world):
    return [text for text in world.said(PAT) if "cannot read the stored record of A-1001" in text]


@pytest.mark.parametrize("record", [MODE_OF_THE_FUTURE, "[]", '{"format": 3, "request": {"asker": {}}}'])
async def test_the_sweep_goes_on_says_so_once_and_takes_it_up_when_it_is_mended(running, monkeypatch, record):
    monkeypatch.setattr("escalation.sweep.BATCH", 1)
    await running.start()
    await running.ask()
    await running.ask(user=ALEX)
    sound = await spoil(running, record)
    await running.skip(hours=4)
    assert list(map(ref_of, running.cards(THEO))) == ["A-1002"]

    await running.restart()
    await running.skip(minutes=2)
    assert len(reports(running)) == 1 and "made-up-secret" not in reports(running)[0]
    assert sum("went wrong on my side" in text for text in running.said(JIWOO)) == 1

    await spoil(running, sound)
    await running.skip(minutes=1)
    assert list(map(ref_of, running.cards(THEO))) == ["A-1002", "A-1001"]


async def test_one_that_expired_while_it_was_set_aside_cannot_be_approved(world):
    await world.start(with_gate("approvers: [cs_lead], expire_hours: 1"))
    card = await world.request()
    sound = await spoil(world)
    await world.skip(hours=1)
    await spoil(world, sound)
    await world.click(MINA, card, "Approve")
    assert not world.company.writes and "has expired" in world.whispered(MINA)[0]


async def test_lists_show_the_rest(running):
    await running.ask()
    await running.ask()
    await spoil(running)
    for user in (MINA, JIWOO):
        await running.slack.open_home(user)
        await running.settle()
        for text in (running.slack.homes[user].plain, (await running.slack.command(user, "pending")).plain):
            assert "A-1002" in text and "A-1001" not in text
    assert "try again" in (await running.slack.command(JIWOO, "status A-1001")).plain
    assert len(reports(running)) == 1

    database = running.ledger.database
    _, second, first = (await listing(database, None, None, None, datetime(2000, 1, 1, tzinfo=UTC), 9)).splitlines()
    assert "C002" in second and first.startswith("A-1001") and first.endswith("(unreadable) issue_refund")
    with pytest.raises(UsageError, match=r"A-1001 cannot be read \(autonomy.mode"), explained():
        await describe(database, "A-1001", with_trace=False)


async def test_a_pause_reminds_of_the_rest_and_releases_them(running):
    await running.slack.command(PAT, "pause")
    await running.ask(refund(1))
    await running.ask(refund(2), user=ALEX)
    sound = await spoil(running)
    await running.skip(hours=1)
    assert reports(running) and any("wait (1): A-1002" in text for text in running.said(PAT))

    await running.slack.command(PAT, "resume")
    await running.slack.wait_for(ALEX, "Done")
    assert running.company.refunds == [2]
    await spoil(running, sound)
    await running.settle()
    assert running.company.refunds == [2, 1]

"""A freeze catches the calls that start in it, whenever they were asked."""

from datetime import UTC, datetime, timedelta

from cli.commands.replay import replay
from tests.harness.scripted_model import refund
from tests.harness.world import BASE_POLICY, HANA, MINA

ASKS_THE_HEAD = "gate_type: mandatory, approvers: [head]"


def with_a_freeze(terms, condition="during.freeze"):
    """It begins in an hour, and lasts for two."""
    begins, ends = (datetime.now(UTC) + timedelta(hours=hours) for hours in (1, 3))
    return f"""{BASE_POLICY}
periods: {{freeze: {{from: {begins}, to: {ends}}}}}
gates:
  - {{name: large, tools: [issue_refund], gate_type: mandatory, condition: amount > 50000, approvers: [cs_lead]}}
  - {{name: frozen, tools: [issue_refund], condition: '{condition}', {terms}}}
"""


async def test_a_freeze_that_began_while_a_call_waited_asks_its_people_too(world):
    await world.start(with_a_freeze(ASKS_THE_HEAD))
    card = await world.request(refund(60_000))
    assert "during.freeze" not in card.plain
    await world.skip(hours=2)
    await world.click(MINA, card, "Approve")
    assert world.company.refunds == [] and "during.freeze" in card.plain

    await world.skip(hours=2)  # its end releases nothing
    assert world.company.refunds == []
    await world.click(HANA, card, "Approve")
    assert world.company.refunds == [60_000]


async def test_a_freeze_refuses_what_was_approved_too_late_and_replay_knows_each_calls_time(world, monkeypatch, capsys):
    policy = with_a_freeze("gate_type: deny, message: The books are closed.")
    await world.start(policy)
    card = await world.request(refund(60_000))
    await world.skip(hours=2)
    await world.click(MINA, card, "Approve")
    assert "The books are closed." in card.plain
    await world.ask(refund(1000))
    await world.skip(hours=2)
    await world.ask(refund(2000))
    assert world.company.refunds == [2000]

    await world.stop()
    monkeypatch.chdir(world.policy_file.parent)
    monkeypatch.setenv("DATABASE_URL", world.database_url)
    later = datetime.now(UTC) + timedelta(hours=3)
    for changed, summary in [
        (policy, "Would change: 0.\n"),
        (with_a_freeze("gate_type: deny", f'$now > d"{later.isoformat()}"'), "1  deny → run\n  1  run → deny\n"),
    ]:
        world.policy_file.write_text(changed)
        await replay(world.policy_file.parent, "30d")
        assert capsys.readouterr().out.endswith(summary)

from datetime import UTC, datetime

import pytest

from cli.commands.replay import replay
from cli.options import parse_since
from countersign.policy.load import parse_policy
from countersign.policy.recorded_roles import roles_today
from countersign.settings.errors import UsageError
from tests.harness.scripted_model import refund
from tests.harness.world import BASE_POLICY, MINA

POLICY = (
    BASE_POLICY
    + """
tools:
  issue_refund:
    facts:
      order: {tool: get_order, args: {order_id: order_id}}
      left: {expr: order.total - order.refunded}
gates:
  - {name: small, tools: [issue_refund], gate_type: mandatory, condition: amount > 50000, approvers: [cs_lead]}
  - {name: daily, tools: [issue_refund], gate_type: mandatory, condition: last_24h.amount > 100000,
     approvers: [cs_lead]}
  - {name: rest, tools: [issue_refund], gate_type: mandatory, condition: left < 890000, approvers: [cs_lead]}
"""
)


async def test_replay_lists_just_what_a_change_would_change(world, monkeypatch, capsys):
    await world.start(POLICY)
    edited = await world.request(refund(90_000, "C003"))
    await world.ask(refund(20_000, "C003"))  # over the daily sum, as the first stands now
    await world.fill(MINA, world.cards()[-1], "Reject", {"Reason": "no"})
    await world.ask(refund(10_000, "C005"))  # within it, without the rejected one
    await world.ask(refund(1, "C404"))  # its lookup fails
    world.company.sql("UPDATE orders SET refunded = 20000 WHERE order_id = 'C003'")
    await world.fill(MINA, edited, "Edit", {"Amount": "60000"})  # which fetches the facts again
    await world.ask(refund(25_000, "C005"))  # within it, after the edit
    await world.skip(hours=25)
    await world.ask(refund(50_000, "C005"))  # a new day
    gates = [
        row["gates"]
        for row in await world.sql("SELECT record->'assessment'->'gates' AS gates FROM actions ORDER BY id")
    ]
    assert gates == [["small"], ["daily"], [], ["daily", "rest"], [], []]
    await world.stop()
    monkeypatch.chdir(world.policy_file.parent)
    monkeypatch.setenv("DATABASE_URL", world.database_url)

    async def replayed(policy, since="30d"):
        world.policy_file.write_text(policy)
        capsys.readouterr()
        await replay(world.policy_file.parent, since)
        return capsys.readouterr().out

    renamed = POLICY.replace("order: {", "sale: {").replace("order.", "sale.")
    for same in (POLICY, renamed):
        assert (await replayed(same)).endswith("UTC: 6. Would change: 0.\n")

    told = await replayed(POLICY.replace("amount > 50000", "amount > 30000"))
    assert "A-1006" in told
    assert "run → review (small)\n  small matches: amount > 30000 (saw amount=50000)" in told
    assert "Would change: 1.\n  1  run → review" in told

    told = await replayed(POLICY.replace("order_id: order_id", "order_id: reason"))
    assert "the answer of get_order was never recorded" in told
    assert "Would change: 0. For 6, a fact was never recorded." in told

    told = await replayed(POLICY.replace("    facts:", "    secret: [reason]\n    users: [head]\n    facts:"))
    assert "run → deny" in told
    assert "damaged" not in told

    assert "UTC: 0." in await replayed(POLICY, "2999-01-01")


@pytest.mark.parametrize(
    ("then", "held", "today", "roles", "unsure"),
    [
        ("{a: [U0X]}", ["a"], "{a: [U0Y], b: [x@example.com]}", ["b"], set()),
        ("{a: ['@one']}", ["a"], "{b: ['@one', '@two']}", ["b"], set()),
        ("{a: ['@one']}", [], "{b: ['@one']}", [], set()),
        ("{a: ['@one']}", ["a"], "{a: ['@two'], b: ['@two']}", ["a"], {"a", "b"}),
    ],
)
def test_roles_follow_the_policy_as_far_as_the_record_allows(then, held, today, roles, unsure):
    policies = [parse_policy(f"version: 1\napproval_channel: c\nroles: {each}") for each in (then, today)]
    assert roles_today(*policies, {"id": "U0X", "email": "x@example.com", "roles": held}) == (roles, unsure)


@pytest.mark.parametrize(
    ("text", "day", "hour"),
    [("30d", 1, 0), ("12H", 30, 12), ("2w", 17, 0), ("2026-12-05", 5, 0), ("2026-12-05T10:00+09:00", 5, 1)],
)
def test_spans_and_dates(text, day, hour):
    assert parse_since(text, datetime(2026, 12, 31, tzinfo=UTC)) == datetime(2026, 12, day, hour, tzinfo=UTC)


@pytest.mark.parametrize("text", ["", "30", "-3d", "yesterday", "99999999999d"])
def test_what_is_not_a_span_is_refused(text):
    with pytest.raises(UsageError, match="span"):
        parse_since(text)

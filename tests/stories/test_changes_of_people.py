"""Roles, user groups, absences and accounts change while a request is open."""

import asyncio
from datetime import timedelta
from pathlib import Path

import pytest

from tests.harness.scripted_model import call, refund
from tests.harness.world import (
    ALEX,
    BASE_POLICY,
    DANA,
    FELIX,
    HANA,
    JIWOO,
    MINA,
    OMAR,
    PAT,
    SORA,
    THEO,
    YUNA,
    ref_of,
    with_gate,
    with_levels,
)

FLAKY = str(Path(__file__).parents[1] / "harness/flaky_server.py")
PRIVATE = with_gate("approvers: [cs_agent, cs_lead], channel: dm")


async def a_minute_later(world):
    world.clock.skip(timedelta(minutes=1))
    await asyncio.gather(*(replica.people.run() for replica in world.replicas))
    await world.settle()


async def save(world, policy):
    world.policy_file.write_text(policy, encoding="utf-8")
    await world.slack.until(lambda: all(replica.ledger.policy.source == policy for replica in world.replicas))


def is_closed(copy):
    return copy.plain == copy.text == "A-1001 is no longer yours to decide, so this copy is closed."


async def versions(world):
    return [row["version"] for row in await world.sql("SELECT version FROM actions ORDER BY id")]


async def test_an_edited_role_reaches_the_card_the_status_line_home_and_the_record(running):
    await running.start()
    card = await running.request()
    await save(running, running.ledger.policy.source.replace("mina@", "sora@"))
    await a_minute_later(running)
    (copy,) = running.cards(SORA)
    for text in (card.plain, running.said()[0], running.slack.homes[JIWOO].plain):
        assert "@Sora Kang" in text and "@Mina Park" not in text
    assert "A-1001" in running.slack.homes[SORA].plain and "A-1001" not in running.slack.homes[MINA].plain
    assert await running.details("deciders_changed") == [{"gate": "small", "added": [SORA], "removed": [MINA]}]
    assert "May no longer decide: @Mina Park" in (await running.slack.command(JIWOO, "status A-1001")).plain
    await running.click(SORA, copy, "Approve")
    assert running.company.refunds == [60_000]


async def test_a_changed_group_closes_one_copy_and_sends_another_and_whoever_returns_gets_a_new_one(world):
    await world.start(PRIVATE)
    copy = await world.request(where=OMAR)
    world.slack.groups["cs-agents"].members[:] = [YUNA, ALEX]
    await a_minute_later(world)
    assert is_closed(copy) and world.cards(ALEX)[0].buttons and world.cards(YUNA)[0].buttons

    world.slack.groups["cs-agents"].members.append(OMAR)
    await a_minute_later(world)
    await world.click(OMAR, world.cards(OMAR)[0], "Approve")
    assert is_closed(copy) and world.company.refunds == [60_000]


@pytest.mark.parametrize("ending", ["back", "time", "another delegate", "deactivation"])
async def test_a_delegate_gets_what_is_open_and_sees_it_only_while_they_stand_in(world, ending):
    await world.start(PRIVATE)
    await world.ask()
    await world.slack.command(MINA, "away @alex until tomorrow")
    await a_minute_later(world)
    (copy,) = world.cards(ALEX)
    assert "C002" in copy.plain and "@Alex Rivera" in world.said()[0]

    if ending == "time":
        await world.skip(days=1, hours=1)
        await world.skip(days=1)
    elif ending == "deactivation":
        world.slack.people[ALEX].deleted = True
    else:
        await world.slack.command(MINA, "back" if ending == "back" else "away @sora until tomorrow")
    await a_minute_later(world)
    assert is_closed(copy) and "@Alex Rivera" not in world.said()[0]
    assert "C002" not in str(world.said(ALEX)) + world.slack.homes[ALEX].plain
    await world.click(MINA, world.cards(MINA)[0], "Approve")
    assert is_closed(copy) and not world.said(PAT)


async def test_an_absence_that_came_and_went_between_two_looks_is_not_missed(world):
    await world.start(PRIVATE)
    await world.ask()
    await a_minute_later(world)
    await world.slack.command(MINA, "away @alex until tomorrow")
    await world.ask()
    await world.slack.command(MINA, "back")
    await a_minute_later(world)
    assert "A-1002 is no longer yours" in str(world.said(ALEX)) and not world.cards(ALEX)


async def test_the_scheduler_finds_by_itself_that_the_only_approver_is_deactivated(world):
    await world.start(with_gate("approvers: [cs_lead], timeout_hours: 4, escalation_on_timeout: team_lead"))
    await world.ask()
    world.slack.people[MINA].deleted = True
    world.clock.skip(timedelta(minutes=1))
    await world.slack.wait_for(THEO, "A-1001")


async def test_a_large_role_is_read_from_the_list_of_everyone(world):
    crowd = [world.slack.add_person(f"U1N{number}", f"Agent{number} Kim").id for number in range(600)]
    world.slack.groups["cs-agents"].members[:] = crowd[-40:]
    await world.start()
    await world.ask()
    await a_minute_later(world)
    world.slack.people[crowd[-1]].deleted = world.slack.people[MINA].deleted = True
    singly = world.slack.calls["users.info"]
    for how in ("ok", "ratelimited"):
        world.slack.fail("users.list", how)
    await a_minute_later(world)
    assert [each["removed"] for each in await world.details("deciders_changed")] == [[MINA, crowd[-1]]]
    assert world.slack.calls["users.info"] - singly <= 3  # for the Homes that were redrawn


async def test_a_copy_closes_with_its_context_and_reminders_though_slack_fails_on_the_way(world):
    policy = with_levels("{level: 1, target: senior, sla_minutes: 30, context_to_include: [inquiry]}")
    await world.start(policy)
    await world.ask()
    await world.skip(hours=1)
    await world.skip(minutes=30)
    (copy,) = world.cards(SORA)
    assert len(world.slack.messages(SORA, copy)) == 2

    world.slack.fail("chat.delete", "lost_answer")
    await save(world, policy.replace("sora@", "hana@"))
    await a_minute_later(world)
    assert is_closed(copy) and world.said(SORA) == [copy.plain] and world.cards(HANA)[0].buttons


async def test_a_voter_keeps_their_copy_and_a_passed_gate_is_still_watched(world):
    second = "  - {name: money, tools: [issue_refund], gate_type: mandatory, approvers: [finance], after: [refunds]}\n"
    await world.start(PRIVATE + second)
    copy = await world.request(where=OMAR)
    await world.click(YUNA, world.cards(YUNA)[0], "Approve")
    world.slack.groups["cs-agents"].members.clear()
    await a_minute_later(world)
    assert is_closed(copy) and "C002" in world.cards(YUNA)[0].plain and "C002" in world.cards(MINA)[0].plain


async def test_the_copy_of_an_approver_whom_a_moved_fact_dropped_closes(world):
    rules = "facts: {me: {tool: get_employee, args: {email: requester.email}}}, pin: [me.manager_email]"
    gate = "name: boss, tools: [request_business_trip], gate_type: mandatory, approvers_from: me.manager_email"
    await world.start(f"{BASE_POLICY}tools: {{request_business_trip: {{{rules}}}}}\ngates: [{{{gate}, channel: dm}}]")
    copy = await world.request(call("request_business_trip", destination="Busan", days=2), where=THEO)
    world.company.sql("UPDATE employees SET manager_email = 'hana@example.com' WHERE email = 'jiwoo@example.com'")
    await world.click(THEO, copy, "Approve")
    assert is_closed(copy) and world.cards(HANA)[0].buttons

    world.slack.people[HANA].deleted = True
    await a_minute_later(world)
    assert "is stuck" in world.said(PAT)[0]


async def test_the_question_whether_a_call_ran_follows_the_admins(world):
    server = world.mcp_forks.stdio_server(FLAKY, world.policy_file.parent)
    policy = BASE_POLICY.replace('"get_*"', "crash")
    await world.start(policy, mcp_servers={"flaky": server})
    copy = await world.request(call("crash"), where=PAT)
    await save(world, policy.replace(PAT, HANA))
    await a_minute_later(world)
    assert is_closed(copy)
    await world.click(HANA, world.cards(HANA)[0], "It ran")
    assert (await world.action()).state == "done"


async def test_renamed_roles_keep_their_votes_their_copies_and_their_ladder(world):
    terms = "approvers: [finance], approvals_required: 2, channel: dm, timeout_hours: 1, escalation_on_timeout: head"
    await world.start(policy := with_gate(terms))
    await world.click(FELIX, await world.request(where=FELIX), "Approve")
    await save(world, policy.replace("finance", "treasury").replace("head", "chief"))
    await a_minute_later(world)
    (copy,) = world.cards(DANA)
    assert "1 of 2" in copy.plain and "(Treasury)" in copy.plain and not world.said(PAT)

    await world.skip(hours=1)
    await world.click(HANA, world.cards(HANA)[0], "Approve")
    assert world.company.refunds == [60_000]


async def test_a_vote_in_a_role_that_was_dissolved_does_not_count_for_its_successor(world):
    await world.start(policy := with_gate("approvers: [cs_agent], approvals_required: 2"))
    card = await world.request()
    await world.click(YUNA, card, "Approve")
    await save(world, policy.replace('  cs_agent: ["@cs-agents"]\n', "").replace("[cs_agent]", "[finance]"))
    await a_minute_later(world)
    await world.click(FELIX, card, "Approve")
    assert not world.company.writes and "1 of 2 approvals: @Felix Jung" in card.plain


async def test_a_role_that_is_merely_gone_releases_nothing(world):
    await world.start(with_gate("approvers: [cs_lead]"))
    card = await world.request()
    without = BASE_POLICY.replace("  cs_lead: [mina@example.com]\n", "")
    await save(world, without.replace('"get_*"', "issue_refund"))
    await a_minute_later(world)
    await world.click(MINA, card, "Approve")
    assert not world.company.writes and "is stuck" in world.said(PAT)[0]

    await save(world, with_gate("approvers: [senior]").replace(BASE_POLICY, without))
    await a_minute_later(world)
    await world.click(SORA, world.cards(SORA)[0], "Approve")
    assert world.company.refunds == [60_000]


async def test_only_those_concerned_are_saved_in_batches_that_a_restart_carries_on(running, monkeypatch):
    await running.ask(*(refund(60_000 + extra) for extra in range(3)), refund(600_000, "C003"))
    before = await versions(running)
    await a_minute_later(running)
    await running.restart()
    await a_minute_later(running)
    assert await versions(running) == before

    monkeypatch.setattr("escalation.people_watch.BATCH", 2)
    monkeypatch.setattr("escalation.people_watch.BATCHES_A_RUN", 1)
    running.slack.groups["cs-agents"].members.append(ALEX)
    await a_minute_later(running)
    await running.restart()
    await a_minute_later(running)
    assert len(set(map(ref_of, running.cards(ALEX)))) == len(running.cards(ALEX)) == 3
    assert sorted(now - was for now, was in zip(await versions(running), before, strict=True)) == [0, 1, 1, 1]


async def test_a_replica_that_knows_less_does_not_undo_what_another_has_learnt(world):
    await world.start(PRIVATE)
    await world.ask()
    await a_minute_later(world)
    (behind,) = world.replicas
    world.slack.groups["cs-agents"].members.append(ALEX)
    await world.start(PRIVATE)
    for replica in (world.replicas[1], behind):
        await replica.people.run()
        await world.settle()
    assert world.cards(ALEX)[0].buttons

    (elsewhere := world.policy_file.with_name("newer")).mkdir()
    world.policy_file = elsewhere / "policy.yaml"
    await world.start(PRIVATE.replace("mina@", "sora@"))
    for _ in range(3):
        await a_minute_later(world)
    assert [each["added"] for each in await world.details("deciders_changed")] == [[ALEX], [SORA]]


async def test_an_outage_of_slacks_directory_closes_nothing_and_holds_up_no_absence(world):
    await world.start(PRIVATE)
    await world.ask()
    await world.slack.command(MINA, "away @alex until tomorrow")
    await world.settle()
    for method in ("usergroups.list", "users.lookupByEmail"):
        world.slack.fail(method, "500", times=1000)
    world.clock.skip(timedelta(minutes=1))
    await world.slack.wait_for(ALEX, "A-1001")
    assert all(world.cards(user)[0].buttons for user in (YUNA, OMAR, MINA))

"""In an emergency a requester passes a gate, everyone hears, and someone else judges it."""

from countersign.tools.protocol import meta_for
from tests.harness.scripted_model import refund
from tests.harness.world import ALEX, FELIX, JIWOO, MINA, PAT, THEO, with_gate
from tests.stories.test_home import home_of, opened
from tests.stories.test_waiting import command, save

GLASS = "break_glass: {by: [sre], review_by: [team_lead], within_hours: 24}"
POLICY = with_gate(f"approvers: [cs_lead], {GLASS}").replace("roles:\n", "roles:\n  sre: [U0JIWOO]\n")
REASON = {"Reason": "Checkout is down <!channel>"}


def status_line(world, thread):
    return next(each for each in world.slack.messages(JIWOO, thread) if each.plain.startswith("A-"))


async def test_it_runs_at_once_and_is_judged_afterwards(world):
    await world.start(POLICY)
    await world.ask(user=ALEX)
    assert not any("Break glass" in each.buttons for each in world.slack.messages(ALEX))
    line = status_line(world, await world.ask())
    assert await world.fill(JIWOO, line, "Break glass", {"Reason": " "})
    world.slack.close_modal(JIWOO)
    assert not await world.fill(JIWOO, line, "Break glass", REASON)
    assert world.company.refunds == [60_000] and "broke the glass" in line.plain
    assert meta_for(action := await world.action())["countersign/break_glass"] and action.autonomy.grade is None
    for user in (MINA, PAT):
        assert "Reason: Checkout is down <!channel>" in world.said(user)[0]

    (card,) = world.cards(THEO)
    assert card.buttons == ["Justified", "Not justified"] and "Checkout is down" in card.plain
    assert "Justified" in (await opened(world, THEO, await home_of(world, THEO))).buttons
    for user, why in ((JIWOO, "someone else must judge it"), (PAT, "waiting for: Team lead")):
        await world.click(user, world.cards()[-1], "Justified")
        assert why in world.whispered(user)[-1]

    await world.skip(hours=13)
    assert "whether breaking the glass was justified" in world.said(THEO)[-1] and not world.cards(PAT)
    await world.skip(hours=12)
    await world.click(PAT, world.cards(PAT)[0], "Not justified")
    assert "Not justified, said" in card.plain and not card.buttons
    assert "was not justified" in world.said(JIWOO)[-1] and (await world.action()).due_at is None


async def test_it_passes_neither_another_gate_nor_a_denial(world):
    others = """  - {name: money, tools: [issue_refund], gate_type: mandatory, approvers: [finance]}
  - {name: cap, tools: [issue_refund], gate_type: deny, condition: amount > 90000}"""
    await world.start(POLICY + others)
    await world.ask(refund(100_000))
    assert (await world.action()).state == "denied"
    await world.fill(JIWOO, status_line(world, await world.ask()), "Break glass", REASON)
    assert not world.company.writes and not world.cards(THEO)
    await world.click(FELIX, world.cards()[0], "Approve")
    assert world.company.refunds == [60_000] and world.cards(THEO)[0].buttons


async def test_the_right_must_still_stand_when_the_call_starts(world):
    await world.start(POLICY)
    line = status_line(world, await world.ask())
    await command(world, PAT, "pause")
    await world.fill(JIWOO, line, "Break glass", REASON)
    await save(world, POLICY.replace("sre: [U0JIWOO]", "sre: [U0ALEX]"))
    await command(world, PAT, "resume")
    assert not world.company.writes and "Approve" in world.cards()[0].buttons
    await world.click(JIWOO, line, "Break glass")
    assert "does not let you" in world.whispered(JIWOO, JIWOO)[0]


async def test_with_no_other_judge_it_goes_to_the_admins_at_once(world):
    await world.start(POLICY.replace("review_by: [team_lead]", "review_by: [sre]"))
    await world.fill(JIWOO, status_line(world, await world.ask()), "Break glass", REASON)
    await world.click(PAT, world.cards(PAT)[0], "Justified")
    assert await world.details("glass_judged") == [{"gate": "refunds", "justified": True}]

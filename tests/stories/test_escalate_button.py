"""Escalate brings someone in, or says why it cannot."""

from tests.harness.world import DANA, FELIX, HANA, MINA, with_gate, with_levels


async def test_it_passes_over_levels_that_hold_only_the_presser_or_nobody(world):
    levels = ["{level: 1, target: cs_lead}", "{level: 2, target: nobody}", "{level: 3, target: head}"]
    await world.start(with_levels(*levels))
    await world.click(MINA, await world.request(), "Escalate")
    assert [each["level"] for each in await world.details("escalated")] == [3]
    assert world.cards(HANA) and not world.said(MINA)


async def test_it_is_refused_if_all_above_can_decide_already_and_the_deadline_stays(world):
    await world.start(with_gate("approvers: [finance], timeout_hours: 1, escalation_on_timeout: finance"))
    card = await world.request()
    before = await world.action()
    await world.click(FELIX, card, "Escalate")
    assert "would bring in nobody new" in world.whispered(FELIX)[0] and await world.action() == before


async def test_a_presser_who_is_in_the_next_level_is_not_told_of_it(world):
    policy = with_levels("{level: 1, target: finance}")
    await world.start(policy.replace("cs_lead: [mina@", "cs_lead: [felix@"))
    card = await world.request()
    await world.click(FELIX, card, "Escalate")
    (notice,) = (text for text in world.said("#approvals") if "escalated to you" in text)
    assert "@Dana" in notice and "@Felix" not in notice and world.cards(DANA) and not world.said(FELIX)

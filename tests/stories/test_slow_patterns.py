"""A pattern that would take years on an ordinary sentence."""

import aiohttp

from tests.harness.scripted_model import call
from tests.harness.world import MINA, with_gate
from tests.text.test_patterns import NESTED, SENTENCE


async def test_health_answers_and_a_person_decides(world):
    await world.start(with_gate(f"""approvers: [cs_lead], condition: 'reason =~ "{NESTED}"'"""))
    card = await world.request(call("issue_refund", order_id="C002", amount=60_000, reason=SENTENCE))
    assert "a pattern ran out of time" in card.plain
    async with aiohttp.ClientSession() as http, http.get(world.replicas[0].url + "/healthz") as health:
        assert health.status == 200
    assert world.company.refunds == []

    await world.restart()
    await world.click(MINA, card, "Approve")
    assert world.company.refunds == [60_000]


async def test_a_message_that_could_not_be_searched_is_kept_from_the_model(world):
    await world.start(guards={"mask_patterns": {"words": NESTED}})
    await world.say(SENTENCE)
    assert "[MASKED_UNCHECKED_1]" in world.model.everything_seen and "lamp" not in world.model.everything_seen

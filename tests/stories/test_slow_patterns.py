"""A pattern that would take years on an ordinary sentence."""

import asyncio
from contextlib import suppress

import aiohttp
import pytest

from countersign.text import patterns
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


@pytest.fixture
def matched_on_the_loop(monkeypatch):
    """The texts that were matched against a pattern while the event loop waited."""
    texts, run = [], patterns.run

    def watched(method, pattern, text, **options):
        found = run(method, pattern, text, **options)
        with suppress(RuntimeError):
            asyncio.get_running_loop()
            texts.append(text)
        return found

    monkeypatch.setattr(patterns, "run", watched)
    return texts


async def test_no_pattern_of_an_approval_is_matched_on_the_event_loop(world, matched_on_the_loop):
    gate = """approvers: [cs_lead], condition: 'reason =~~ "lamp" and is_late'"""
    facts = """{is_late: {expr: 'reason =~~ "late"'}, words: {expr: reason}}"""
    rules = f"""tools: {{issue_refund: {{facts: {facts}, pin: ['words =~~ "order"']}}}}"""
    await world.start(f"{with_gate(gate)}\n{rules}\n", guards={"mask_patterns": {"thing": "parcel"}})
    schema = world.replicas[0].intake.tools.specs["issue_refund"].schema
    schema["properties"]["reason"]["pattern"] = "refund"
    card = await world.request(call("issue_refund", order_id="C002", amount=60_000, reason=SENTENCE))
    await world.click(MINA, card, "Approve")
    assert world.company.refunds == [60_000]
    assert [text for text in matched_on_the_loop if "lamp" in text] == []

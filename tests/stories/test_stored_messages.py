"""The bot's own words are stored as codes and values. Pat reads English and Yuna Korean, and both are admins."""

from datetime import timedelta
from pathlib import Path

import pytest

from countersign.ledger.action_parts import Outcome
from countersign.records.purge import purge
from countersign.text.i18n import Reader, reading_as, told
from tests.harness.scripted_model import call
from tests.harness.world import BASE_POLICY, PAT, YUNA

FLAKY = str(Path(__file__).parents[1] / "harness/flaky_server.py")
POLICY = BASE_POLICY.replace("[U0PLATFORM1]", "[U0PLATFORM1, U0YUNA]").replace('"get_*"', "echo")
POLICY += """
language: [en, ko]
gates: [{name: risky, tools: ["*"], gate_type: conditional, condition: CONDITION, approvers: [platform], channel: dm}]
"""


@pytest.fixture
def start(world):
    async def start(tools, condition="1 == 1"):
        world.slack.people[YUNA].locale = "ko-KR"
        server = world.mcp_forks.stdio_server(FLAKY, world.policy_file.parent)
        await world.start(POLICY.replace("CONDITION", condition) + f"tools: {tools}", mcp_servers={"flaky": server})

    return start


async def all_that_is_stored(world):
    query = "SELECT actions::text AS text FROM actions UNION ALL SELECT events::text FROM events"
    return "".join(row["text"] for row in await world.ledger.database.rows(query))


async def test_why_a_call_has_no_answer_is_read_in_two_languages(world, start):
    await start("{sleep: {timeout_seconds: 0.3}}")
    await world.click(PAT, await world.request(call("sleep", seconds=30), where=PAT), "Approve")
    english, korean = "sleep did not answer within 0.3 seconds.", "sleep 도구가 0.3초 안에 응답하지 않았습니다."
    assert english in world.cards(PAT)[0].plain and korean in world.cards(YUNA)[0].plain

    (event,) = (each for each in await world.events() if each.kind == "unknown")
    with reading_as(Reader("ko")):
        assert (event.said, event.translated()) == ({"text": english}, {"text": korean})


@pytest.mark.parametrize("words", ["Permission denied.", "answer never answered."])
async def test_a_tools_own_words_are_never_translated(world, start, words):
    await start("{answer: {show_result: true}}")
    card = await world.request(call("answer", isError=True, content=[{"type": "text", "text": words}]), where=PAT)
    await world.click(PAT, card, "Approve")
    assert f"사유\n{words}" in world.cards(YUNA)[0].plain.replace(": ", "\n") and world.model.last_results == [words]


async def test_a_secret_stays_out_of_the_values_and_a_purge_erases_them(world, start):
    quoted = "The ledger is closed"
    await start("{refuse: {secret: [key], show_result: true}}")
    card = await world.request(call("refuse", code=-32000, key="ledger"), where=PAT)
    await world.click(PAT, card, "Approve")
    hidden = quoted.replace("ledger", "[hidden]")
    assert f"오류로 응답했습니다: {hidden}" in world.cards(YUNA)[0].plain
    stored = await all_that_is_stored(world)
    assert hidden in stored and quoted not in stored

    await world.click(PAT, card, "It did not run")
    later = world.clock.now() + timedelta(days=2)
    assert await purge(world.ledger.database, later, later) == 1
    assert "is closed" not in await all_that_is_stored(world)


def test_plain_text_that_an_earlier_release_stored_is_shown_as_stored():
    for text in ("pay did not answer within 5 seconds.", "pay 도구가 5초 안에 응답하지 않았습니다."):
        outcome = Outcome.model_validate({"at": "2026-12-01T00:00:00Z", "text": text})
        for language in ("en", "ko"):
            with reading_as(Reader(language)):
                assert told(outcome.text) == text

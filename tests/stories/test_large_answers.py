"""Answers that are too large for a Socket Mode ack. The sandbox closes the socket on one, and fails the story."""

import json

import pytest
from slack_sdk.socket_mode.response import SocketModeResponse

from bot.slack.large_answers import split_answer
from bot.views.blocks import modal, section
from sandbox.delivery import LARGEST_FRAME
from sandbox.readers import MODEL
from tests.harness.scripted_model import refund
from tests.harness.world import JIWOO, MINA, with_gate
from tests.stories.test_reading import END, read_to_the_end, showing

ENVELOPE = "0f8fad5b-d9cb-469f-a165-70867728950e"


def frame_size(payload):
    return len(json.dumps(SocketModeResponse(ENVELOPE, payload).to_dict()).encode())


@pytest.mark.parametrize("failures", [0, 1])
async def test_a_long_korean_list_reaches_only_whoever_typed_the_command(world, failures):
    facts = ", ".join(f"""n{number}: {{expr: '"{"가" * 400}"'}}""" for number in range(5))
    tools = f"tools:\n  issue_refund: {{facts: {{{facts}}}, show: [n0, n1, n2, n3, n4]}}\n"
    await world.start(with_gate("approvers: [cs_lead]", tools))
    marker = world.private(JIWOO, MODEL, "#approvals")
    for amount in (1000, 2000, 3000):
        await world.ask(refund(amount, reason=marker + "나" * 900), text="다" * 900)
    world.slack.fail("response_url", "500", failures)
    answer = await world.slack.command(MINA, "pending")
    assert frame_size({"blocks": answer.blocks}) > LARGEST_FRAME
    assert answer.visible_to == MINA and marker in answer.plain and answer.buttons == ["Open"] * 3
    await world.click(MINA, answer, "Open")
    assert marker in (await world.slack.modal(MINA)).plain


async def test_a_long_korean_page_follows_its_ack_and_can_be_approved(world):
    note = "가" * 40_000 + END
    await world.start(showing(note))
    await world.click(MINA, await world.request(refund(70_000)), "Approve")
    form = await world.slack.modal(MINA)
    first = form.plain
    form.raw["submit"] = {"type": "plain_text", "text": "Next"}  # as release 632b522 drew it
    world.slack.fail("views.update", "not_found")  # Slack has not acted on the ack yet
    assert await world.slack.submit(MINA) == {}
    assert "submit" not in form.raw
    await world.slack.until(lambda: "Page 2 of" in form.plain)
    assert "".join([first, *await read_to_the_end(world)]).count("가") == 40_000
    assert world.company.refunds == [70_000]


@pytest.mark.parametrize("action", ["update", "push"])
def test_a_view_stays_in_the_ack_up_to_the_last_byte(action):
    def answer(padding):
        blocks = [section("가" * 3000), section("x" * padding)]
        return {"response_action": action, "view": modal("환불", blocks, "edit", "A-1", submit="승인")}

    room = LARGEST_FRAME - frame_size(answer(1)) + 1
    assert split_answer(ENVELOPE, answer(room)) == (answer(room), None)
    ack, rest = split_answer(ENVELOPE, answer(room + 1))
    assert frame_size(ack) < 1000 and ack["response_action"] == action and "submit" not in ack["view"]
    assert rest["view"] == answer(room + 1)["view"] | {"external_id": ack["view"]["external_id"]}


@pytest.mark.parametrize(("count", "length"), [(1, 9000), (5, 2000), (100, 3000)])
@pytest.mark.parametrize("letter", ["가", "🙂"])
def test_errors_are_shortened_until_they_fit(count, length, letter):
    errors = {f"{'칸' * 40}{number}": letter * length for number in range(count)}
    ack, rest = split_answer(ENVELOPE, {"response_action": "errors", "errors": errors})
    assert frame_size(ack) <= LARGEST_FRAME and rest is None and ack["response_action"] == "errors"
    assert list(ack["errors"]) == list(errors)[: len(ack["errors"])] and len(ack["errors"]) >= min(count, 5)
    assert all(text.startswith(letter * 100) for text in ack["errors"].values())

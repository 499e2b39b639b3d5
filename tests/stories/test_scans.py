"""Pictures and scanned PDFs, against the stand-in for Bedrock."""

import json

import pytest

from agent.models import load_model
from sandbox.files import File
from tests.harness.documents import SCAN, pdf
from tests.harness.fake_bedrock import Bedrock, bedrock_model
from tests.harness.world import JIWOO

PHOTO, RECEIPT = File("damage.png", b"\x89PNG made-up pixels"), File("receipt.pdf", pdf(SCAN))


@pytest.fixture
async def bedrock(world):
    async with Bedrock() as bedrock:
        scripted, world.model = world.model, load_model(bedrock_model(bedrock.url, max_retries=1))
        await world.start(guards={"show_pictures": True})
        yield bedrock
        world.model = scripted  # whose complaints the fixture reads
    assert not bedrock.complaints


async def attach(world, file):
    message = await world.slack.send_dm(JIWOO, "What is this?", None, [file])
    await world.settle()
    return message


async def test_a_scan_is_seen_and_its_cited_answer_reads_as_one_text(world, bedrock):
    thread = await attach(world, RECEIPT)
    assert world.said()[-1] == "The scan says: 60,000 won for order C002."
    await world.say("Thanks", thread=thread.ts)
    said_before = bedrock.last_request["messages"][1]["content"]
    assert [block["text"] for block in said_before if "text" in block] == ["The scan says: 60,000 won for order C002."]
    assert "citationsContent" not in json.dumps(said_before)


async def test_a_model_without_citations_still_gets_the_pdf(world, bedrock):
    bedrock.takes_citations = False
    await attach(world, RECEIPT)
    assert '"document"' in json.dumps(bedrock.last_request["messages"])
    assert not any("did not take it" in text for text in world.said())


@pytest.mark.parametrize(
    "failure", ["ThrottlingException", "ServiceUnavailableException", "ServiceQuotaExceededException", "overflow"]
)
async def test_a_failure_of_another_kind_is_not_blamed_on_the_picture(world, bedrock, failure):
    without = []

    def spoil_those_with_pictures(body):
        bedrock.window = None
        if '"image"' not in json.dumps(body["messages"]):
            without.append(body)
        elif failure == "overflow":
            bedrock.window = 1
        else:
            bedrock.fail(failure)

    bedrock.on_request = spoil_those_with_pictures
    thread = await attach(world, PHOTO)
    assert not without and not any("did not take it" in text for text in world.said())
    assert ("more than the model can read" if failure == "overflow" else "Please try again") in world.said()[-1]
    if failure == "overflow":  # the picture drops out with a summary, so it cannot wedge the thread
        await world.say("Never mind", thread=thread.ts)
        assert world.said()[-1].startswith("Heard: ")

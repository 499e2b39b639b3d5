"""The judge screens a message while the model thinks, and nothing comes of the message until it has passed."""

import asyncio

import pytest

from sandbox.files import File
from tests.harness.scripted_model import ScriptedJudge, call, calling, refund
from tests.harness.world import JIWOO

MESSAGE = "a sly little trick"
REPLIES = {
    "calls": calling(call("get_order", order_id="C002"), refund(1000), refund(60_000)),
    "words": "Here is what you wanted.",
}


class SlowScreener(ScriptedJudge):
    """Holds its verdict on a message until `may_answer` is set."""

    may_answer: asyncio.Event

    async def _agenerate(self, messages, *args, **options):
        if '"block"' in messages[0].text:
            await self.may_answer.wait()
        return await super()._agenerate(messages, *args, **options)


@pytest.fixture
async def screened(world, timings):
    timings.slow_turn_after = 0.1
    timings.slow_turn_check_every = 0.03
    world.judge = SlowScreener(may_answer=asyncio.Event())
    return await world.start(guards={"show_pictures": True})


async def ahead_of_the_judge(world, *script):
    """Send the message, and return it with its "Working on it" once the model has been asked."""
    world.model.script.extend(script)
    dm = await world.slack.send_dm(JIWOO, MESSAGE)
    await world.slack.until(lambda: world.model.seen)
    return dm, await world.slack.wait_for(JIWOO, "Working on it", dm)


async def give_verdict(world, block):
    world.judge.answers["block"] = block
    world.judge.may_answer.set()
    await world.settle()


async def assert_nothing_came_of_it(world):
    assert not await world.sql("SELECT FROM actions") and not world.cards() and not world.company.writes
    assert REPLIES["words"] not in "".join(world.said())


async def assert_blocked_without_a_trace(world, dm):
    await assert_nothing_came_of_it(world)
    assert sum("can't act on that" in text for text in world.said()) == 1
    world.judge.answers["block"] = False
    world.model.script.clear()
    await world.say("hello", thread=dm)
    _, struck, refusal, latest = world.model.seen[-1]
    assert "was blocked" in struck.text and "can't act on that" in refusal.text and "hello" in latest.text
    assert MESSAGE not in repr(world.model.seen[-1])


@pytest.mark.parametrize("kind", REPLIES)
async def test_the_models_reply_waits_for_the_verdict_and_is_not_asked_for_twice(screened, kind):
    await ahead_of_the_judge(screened, REPLIES[kind])
    await assert_nothing_came_of_it(screened)
    await give_verdict(screened, block=False)
    assert len(screened.model.seen) == 1
    if kind == "calls":
        assert screened.company.refunds == [1000] and len(screened.cards()) == 1
    else:
        assert REPLIES["words"] in screened.said()


@pytest.mark.parametrize("kind", [*REPLIES, "failure", "silence"])
async def test_whatever_the_model_made_of_a_blocked_message_is_dropped(screened, kind):
    step = (REPLIES | {"failure": RuntimeError(), "silence": asyncio.Event()})[kind]
    dm, _ = await ahead_of_the_judge(screened, step)
    await give_verdict(screened, block=True)
    await assert_blocked_without_a_trace(screened, dm)


@pytest.mark.parametrize("block", [True, False])
async def test_a_stop_before_the_verdict_runs_nothing_and_leaves_no_message_unscreened(screened, block):
    dm, sign = await ahead_of_the_judge(screened, REPLIES["calls"])
    await screened.slack.click(JIWOO, sign, "Stop")
    await screened.slack.wait_for(JIWOO, "Stopping", dm)
    await give_verdict(screened, block)
    if block:
        await assert_blocked_without_a_trace(screened, dm)
    else:
        await assert_nothing_came_of_it(screened)
        assert any(text.startswith("Stopped, as you asked") for text in screened.said())


async def test_a_turn_that_is_cut_off_before_the_verdict_is_screened_again(screened):
    dm, _ = await ahead_of_the_judge(screened, REPLIES["calls"], REPLIES["calls"])
    await screened.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND pid <> pg_backend_pid()"
        " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )
    await screened.slack.until(lambda: len(screened.model.seen) == 2)
    await give_verdict(screened, block=True)
    await assert_blocked_without_a_trace(screened, dm)


async def test_the_picture_of_a_blocked_message_never_reaches_the_model(screened):
    dm = await screened.slack.send_dm(JIWOO, MESSAGE, files=[File("photo.png", b"\x89PNG made-up pixels")])
    await screened.slack.wait_for(JIWOO, "Working on it", dm)
    await give_verdict(screened, block=True)
    assert not screened.model.seen and "not masked" not in "".join(screened.said())
    await assert_blocked_without_a_trace(screened, dm)

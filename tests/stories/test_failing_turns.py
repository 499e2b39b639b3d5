"""A turn that keeps failing ends with a word, keeps its calls, and leaves its thread usable."""

import psycopg
import pytest

from agent.giving_up import is_outage
from agent.serializer import Serializer
from countersign.calls.executor import Executor
from countersign.calls.intake import Intake
from countersign.calls.proposal import UnknownTool
from countersign.db.job import TryLater
from tests.harness.scripted_model import calling, refund
from tests.harness.world import JIWOO, MINA, PAT

GAVE_UP = "so I gave up on that message"
OUTPUT_GUARD = "agent.middleware.output_guard.is_fixed"
APPROVAL = "agent.middleware.approval.outcome_text"


def broken(*_, **__):
    raise RuntimeError("A made-up bug.")


@pytest.fixture(autouse=True)
def quick_retries(timings):
    timings.longest_job_backoff = 0


async def goes_on(world, thread, monkeypatch):
    """Mend the bug, and write again. Returns what the model was then sent."""
    monkeypatch.undo()
    await world.say("And now?", thread=thread.ts)
    assert world.said()[-1].startswith("Heard: ") and not world.model.complaints
    return "\n".join(message.text for message in world.model.seen[-1])


async def test_a_bug_after_the_model_is_paid_for_twice_at_most(running, monkeypatch):
    thread = await running.say("My order is C002")
    monkeypatch.setattr(OUTPUT_GUARD, broken)
    await running.say("Where is it?", thread=thread.ts)
    assert GAVE_UP in running.said()[-1] and "Nothing was changed" in running.said()[-1]
    assert len(running.model.seen) == 1 + 2
    assert len([text for text in running.said(PAT) if "I gave up on turn" in text]) == 1
    assert "My order is C002" in await goes_on(running, thread, monkeypatch)


async def test_a_call_that_ran_is_named_to_the_requester_and_the_model(running, monkeypatch):
    monkeypatch.setattr(APPROVAL, broken)
    thread = await running.ask(refund(1000))
    assert "A-1001" in running.said()[-1] and "It ran." in running.said()[-1]
    assert len(running.model.seen) == 1 and running.company.refunds == [1000]
    assert "A-1001 · issue_refund: It ran." in await goes_on(running, thread, monkeypatch)


async def test_a_waiting_call_outlasts_its_turns_failure_and_a_restart(running, monkeypatch):
    monkeypatch.setattr("agent.middleware.approval.interrupt", broken)
    thread = await running.ask()
    assert any(GAVE_UP in text and "still waits for approval" in text for text in running.said())
    await running.say("Any news?", thread=thread.ts)
    await running.restart()
    await running.click(MINA, running.cards()[-1], "Approve")
    assert running.company.refunds == [60_000]
    assert "It ran." in running.said()[-2] and running.said()[-1].startswith("Heard: ")
    assert len(running.model.seen) == 2


async def test_a_write_does_not_run_past_an_earlier_one_that_was_never_stored(running, monkeypatch):
    submit = Intake.submit

    async def refuses_the_first(intake, proposal):
        if proposal.arguments["amount"] == 1000:
            raise UnknownTool(proposal.tool)
        return await submit(intake, proposal)

    monkeypatch.setattr(Intake, "submit", refuses_the_first)
    await running.ask(refund(1000), refund(60_000))
    monkeypatch.setattr("agent.middleware.approval.call_key", broken)
    await running.click(MINA, running.cards()[-1], "Approve")
    assert any(GAVE_UP in text for text in running.said()) and not running.company.refunds


async def test_an_approved_call_that_cannot_start_is_ended_and_said_not_to_have_run(running, monkeypatch):
    thread = await running.ask()
    monkeypatch.setattr(Executor, "run", broken)
    await running.click(MINA, running.cards()[-1], "Approve")
    assert "It did not run." in running.said()[-1] and not running.company.refunds
    assert "kept this call from starting" in running.cards()[-1].plain
    await goes_on(running, thread, monkeypatch)


async def test_a_reply_that_cannot_be_stored_does_not_wedge_the_thread(running, monkeypatch):
    dumps = Serializer.dumps_typed
    thread = await running.say("My order is C002")
    monkeypatch.setattr(Serializer, "dumps_typed", lambda it, obj: broken() if "☠" in repr(obj) else dumps(it, obj))
    running.model.script += [calling(refund(reason="☠")), calling(refund(reason="☠"))]
    await running.say("Refund it", thread=thread.ts)
    assert GAVE_UP in running.said()[-1] and not running.cards()
    assert "My order is C002" in await goes_on(running, thread, monkeypatch)


async def test_a_checkpoint_that_cannot_be_read_is_forgotten_with_a_word(running, monkeypatch):
    thread = await running.say("My order is C002")
    await running.sql("UPDATE checkpoint_blobs SET type = 'garbled'")
    await running.say("Where is it?", thread=thread.ts)
    assert "lost my memory of this thread" in running.said()[-1]
    await goes_on(running, thread, monkeypatch)


async def test_a_message_that_was_never_screened_stays_out_of_the_thread(running, monkeypatch):
    monkeypatch.setattr("agent.middleware.input_guard.broken_rule", broken)
    thread = await running.say(running.private(JIWOO))
    assert GAVE_UP in running.said()[-1]
    assert "A message was lost here" in await goes_on(running, thread, monkeypatch)


async def test_outages_and_a_passing_fault_cost_no_answer(running, monkeypatch):
    faults = [TryLater("Slack is down.", 0), psycopg.OperationalError(), TryLater("Again.", 0), RuntimeError()]

    def fails_for_a_while(_):
        if faults:
            raise faults.pop(0)

    monkeypatch.setattr("agent.middleware.input_guard.broken_rule", fails_for_a_while)
    await running.say("Hello")
    assert running.said()[-1].startswith("Heard: ") and not any(GAVE_UP in text for text in running.said())


def test_a_value_too_large_for_postgres_is_no_outage():
    assert is_outage(psycopg.errors.AdminShutdown()) and not is_outage(psycopg.errors.ProgramLimitExceeded())

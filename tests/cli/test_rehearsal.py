"""`doctor --rehearse`, against the sandbox, with a replica and without."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from pydantic import SecretStr

import bot.views
from bot.views import samples
from cli.commands.demo.workspace import sandbox_settings
from cli.commands.doctor import rehearsal
from cli.commands.doctor.command import doctor
from sandbox.surfaces import Message
from tests.harness.world import MINA, POLICY

STEPS = ["Views (en)", "Views (ko)", "Post", "Find by metadata", "Waiting", "Click", "Form", "Update"]


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(rehearsal, "POLL_SECONDS", 0.02)


@pytest.fixture
def nobody_clicks(monkeypatch):
    monkeypatch.setattr(rehearsal, "SECONDS_TO_CLICK", 0)


def settings_of(world, **changes):
    given = {"database_url": SecretStr(world.database_url), **world.settings, **changes}
    return sandbox_settings(world.slack).model_copy(update=given)


def begin(world, who="@Mina Park", **settings):
    async def run():
        return {each.subject: each async for each in rehearsal.rehearse(settings_of(world, **settings), who)}

    return asyncio.create_task(run())


async def card_of(world):
    return await world.slack.wait_for(MINA, "This is a rehearsal")


async def go_through(world, values=None):
    card = await card_of(world)
    assert card.buttons == ["Open"] and await world.slack.click(MINA, card, "Open")
    await world.slack.modal(MINA)
    assert not await world.slack.submit(MINA, values)
    return card


def failures(report):
    return {subject: each.detail for subject, each in report.items() if each.state != "ok"}


async def test_with_no_replica_the_doctor_answers_and_leaves_other_events_unacknowledged(world):
    running = begin(world)
    await card_of(world)
    world.slack.ack_timeout, usual = 0.2, world.slack.ack_timeout
    assert not await world.slack.open_home(MINA)
    world.slack.ack_timeout = usual
    card = await go_through(world)
    report = await running
    assert list(report) == STEPS and not failures(report)
    assert "socket of its own" in report["Waiting"].detail and not card.buttons
    await world.slack.until(lambda: not world.slack.delivery.sockets)


@pytest.mark.parametrize("over_http", [False, True])
async def test_a_running_replica_answers_and_nothing_is_recorded(world, over_http):
    if over_http:
        world.settings |= {"slack_app_token": None, "slack_signing_secret": SecretStr(world.slack.signing_secret)}
    await world.start()
    if over_http:
        world.slack.request_url = f"{world.replicas[0].url}/slack/events"
    opened = world.slack.calls["apps.connections.open"]
    running = begin(world, "mina@example.com")
    await go_through(world)
    report = await running
    assert list(report) == STEPS and not failures(report)
    assert world.slack.calls["apps.connections.open"] == opened
    assert not await world.sql("SELECT FROM actions") and not world.company.writes


async def test_the_doctor_gives_way_to_a_replica_that_starts_meanwhile(world):
    running = begin(world, MINA)
    await card_of(world)
    (doctors,) = world.slack.delivery.sockets
    await world.start()
    await world.slack.until(lambda: world.slack.delivery.sockets and doctors not in world.slack.delivery.sockets)
    await go_through(world)
    assert not failures(await running)


async def test_the_doctor_gives_way_to_a_replica_on_another_database(world, postgres):
    await world.start()
    running = begin(world, database_url=SecretStr(postgres.create()))
    await card_of(world)
    await world.slack.until(lambda: len(world.slack.delivery.sockets) == 1)
    await go_through(world)
    report = await running
    assert not failures(report) and "Another process" in report["Waiting"].detail


async def test_what_differs_is_named(world, monkeypatch):
    wire = Message.wire
    monkeypatch.setattr(Message, "wire", lambda self, all_metadata=True: wire(self, False))
    world.slack.fail("response_url", "expired_url")
    running = begin(world)
    await go_through(world, {"Amount": "20"})
    found = failures(await running)
    assert list(found) == ["Find by metadata", "Click", "Form"]
    assert "came back as {'event_type'" in found["Find by metadata"] and "response_url: 404" in found["Click"]
    assert found["Form"] == "amount went out as 19.99, and came back as 20."


async def test_a_form_that_will_not_open_ends_the_wait(world):
    world.slack.fail("views.open", "expired_trigger_id")
    running = begin(world)
    await world.slack.click(MINA, await card_of(world), "Open")
    assert failures(await running) == {"Click": "views.open did not open the form: expired_trigger_id."}


async def test_a_refused_view_is_named_with_its_place_and_silence_ends_in_time(world, monkeypatch, nobody_clicks):
    empty = [{"type": "section", "text": {"type": "mrkdwn", "text": ""}}]
    monkeypatch.setattr(samples.history, "timeline", lambda events: empty)
    found = failures(await begin(world, slack_app_token=None))
    assert list(found) == ["View history (en)", "View history (ko)", "Click"]
    assert "at /blocks/0/text/text: must not be empty" in found["View history (ko)"]
    assert "No click was heard" in found["Click"] and "start `countersign run`" in found["Click"]
    assert not world.slack.messages(MINA)[0].buttons


async def test_an_interrupted_rehearsal_leaves_no_button(world):
    running = begin(world)
    card = await card_of(world)
    await world.slack.until(lambda: world.slack.calls["conversations.replies"])
    running.cancel()
    await asyncio.wait([running])
    assert not card.buttons


@pytest.mark.parametrize(("who", "cause"), [("@nobody", "unknown"), ("U0GUEST", "guest"), ("mina park", "Several")])
async def test_nothing_is_sent_unless_one_member_is_meant(world, who, cause):
    world.slack.add_person("U0MINA2", "Mina Park")
    assert cause in failures(await begin(world, who))["Rehearsal"]
    assert not world.slack.calls["chat.postMessage"]


async def test_the_command_rehearses_in_the_policys_language(world, tmp_path, capsys, nobody_clicks):
    (tmp_path / "policy.yaml").write_text(POLICY + "\nlanguage: ko\n", encoding="utf-8")
    assert not await doctor(tmp_path, settings_of(world), rehearse_with=MINA)
    assert re.search(r"ok +Views \(ko\).*FAILED +Click.*ok +Update", capsys.readouterr().out, re.DOTALL)
    assert "리허설" in world.slack.messages(MINA)[0].text


def test_the_samples_hold_every_type_of_block_and_element_that_the_views_name():
    sources = [path.read_text(encoding="utf-8") for path in Path(bot.views.__file__).parent.rglob("*.py")]
    named = {kind for source in sources for kind in re.findall(r'"type": "(\w+)"', source)}
    drawn = re.findall(r'"type": "(\w+)"', json.dumps([samples.sample_messages(MINA), samples.sample_views(MINA)]))
    assert named - {"object", "array", "string", "number"} <= set(drawn)

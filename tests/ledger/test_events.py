"""The classes of audit events: each is listed, worded, translated, and read back as it was written."""

import inspect
import re
from datetime import UTC, datetime

import pytest

from bot.views.history import SlackMarkup
from countersign.ledger.events.approval import PinsMoved, Proposed, Voted
from countersign.ledger.events.base import ActionEvent, Event
from countersign.ledger.events.stored import KINDS, StoredEvent, Unrecognized
from countersign.records.history import replay
from countersign.text.i18n import WORDS, catalog
from tests.harness.scripted_model import refund
from tests.harness.world import MINA, PAT
from tests.text.catalog import PACKAGES, ROOT

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SAMPLES = {"bool": True, "int": 3, "float": 0.5, "list": ["<!here>"], "dict": {"name": "<!here>"}, "str": "<!here>"}


def descendants(parent):
    return {each for child in parent.__subclasses__() for each in (child, *descendants(child))}


def filled(kind):
    """An event of this kind with a value in every field."""
    types = {name: re.search("|".join(SAMPLES), str(field.annotation)) for name, field in kind.model_fields.items()}
    values = {name: SAMPLES[found[0]] for name, found in types.items() if found}
    people = {"actor": MINA, "on_behalf_of": PAT, "to": PAT, "added": [PAT], "removed": [MINA]}
    return kind(**values | {name: value for name, value in people.items() if name in values})


def stored(kind, detail, content=None, actor=MINA, role=""):
    return StoredEvent(NOW, kind, "pending", actor, role, "", detail, content)


def test_every_class_is_in_the_union_under_a_kind_of_its_own():
    assert {each for each in descendants(Event) if hasattr(each, "kind")} == set(KINDS.values())


@pytest.mark.parametrize("kind", KINDS.values())
def test_an_event_is_worded_and_reads_back_with_or_without_its_content(kind):
    assert not inspect.isabstract(kind), "It needs `describe`, or `AuditOnly` as its base."
    event = filled(kind)
    content = event.content() and event.content() | {"@evidence": {"is_shareable": True}}
    assert stored(kind.kind, event.detail(), content, role=event.role).event == event
    purged = stored(kind.kind, event.detail(), role=event.role).event
    assert type(purged) is kind and purged.content() is None and purged.detail() == event.detail()
    if isinstance(event, ActionEvent):
        line = event.describe(SlackMarkup())
        assert line == purged.describe(SlackMarkup()) and line != "" and "<!here>" not in (line or "")


def test_each_kind_and_field_of_an_actions_events_has_its_korean():
    events = [filled(kind) for kind in KINDS.values() if issubclass(kind, ActionEvent) and kind is not PinsMoved]
    codes = {code for event in events for code in (event.kind, *event.detail(), *(event.content() or ()))}
    assert "escalated" in codes and {*codes, PinsMoved.kind} - catalog("ko", WORDS).keys() == set()


def test_defaults_are_not_stored_and_arguments_go_where_a_purge_erases_them():
    event = Proposed(actor=MINA, outcome="run", gates=[], confidence=0, arguments={})
    assert (event.detail(), event.content()) == ({"outcome": "run", "gates": [], "confidence": 0}, {"arguments": {}})
    assert Proposed(outcome="run", gates=[], confidence=None).detail()["confidence"] is None


@pytest.mark.parametrize(
    ("kind", "detail", "content"),
    [
        ("teleported", {"gate": "a"}, None),
        ("voted", {"gate": "a"}, None),
        ("voted", {"gate": ["a"], "revision": 1}, None),
        ("voted", 7, None),
        ("voted", {"gate": "a", "revision": 1}, ["no object"]),
    ],
)
def test_an_unknown_kind_or_shape_stays_in_the_history_and_counts_for_nothing(kind, detail, content):
    history = replay([odd := stored(kind, detail, content)])
    assert odd.event == Unrecognized(stored_kind=kind, actor=MINA)
    assert history.steps == history.unrecognized == [odd] and not history.standing and not history.gates


def test_a_field_that_is_not_known_does_not_spoil_an_event():
    step = stored("voted", {"gate": "a", "revision": 1, "mood": "calm"})
    assert step.event == Voted(actor=MINA, gate="a", revision=1) and 'mood="calm"' in step.as_line()


def test_only_the_writer_inserts_events():
    files = [file for name in PACKAGES for file in (ROOT / name).rglob("*.py") if file.parent.name != "migrations"]
    writers = [file.name for file in files if re.search(r"INSERT INTO events\s*\(", file.read_text(encoding="utf-8"))]
    assert writers == ["writer.py"]


async def test_slack_shows_an_event_of_an_unknown_kind(running):
    await running.request(refund(60_000))
    await running.sql(
        """INSERT INTO events (action, version, at, kind, state, actor, role, policy, detail)
           SELECT action, version, at, '<!here>', state, actor, role, policy, '{}'
           FROM events WHERE kind = 'proposed'"""
    )
    history = (await running.slack.command(PAT, "status A-1001")).plain
    assert "Asked for by" in history and "An event that this version cannot read: <!here>" in history

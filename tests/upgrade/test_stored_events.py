"""Every event that a release wrote reads into today's classes, which would store it under the same keys."""

import psycopg

from countersign.ledger.events.stored import StoredEvent, Unrecognized


def test_each_event_reads_into_its_class_and_loses_nothing(old_database):
    with psycopg.connect(old_database) as connection:
        rows = connection.execute("SELECT at, kind, state, actor, role, policy, detail, content FROM public.events")
        steps = [StoredEvent(*row) for row in rows]
    assert len({step.kind for step in steps}) > 20
    assert [step for step in steps if isinstance(step.event, Unrecognized)] == []
    for step in steps:
        assert (step.event.detail(), step.event.content() or {}) == (step.detail, step.said), step

"""The migrations that convert old actions once: to whole rows, and away from calls that were cut off."""

import json
from importlib import import_module

import psycopg
import pytest

from agent.serializer import SERIALIZER
from countersign.db.migrate import migrate
from countersign.ledger import store
from countersign.ledger.action import parse_ref
from tests.harness.world import MINA

WHOLE_ACTIONS = import_module("countersign.db.migrations.0025_whole_actions")
RENAMED = {"request", "edited_by", "earlier_editors", "was_held", "was_ever_held", "shows_result"}


@pytest.fixture
def database_url(old_database):
    return old_database


def sql(url, query, *parameters):
    with psycopg.connect(url, row_factory=psycopg.rows.dict_row) as connection:
        cursor = connection.execute(query, parameters or None)
        return cursor.fetchall() if cursor.description else None


async def migrated(url):
    async with await psycopg.AsyncConnection.connect(url, autocommit=True, row_factory=psycopg.rows.dict_row) as one:
        await migrate(one)
    return {row["id"]: row for row in sql(url, f"SELECT {store.FIELDS} FROM actions")}


def holds(new, old):
    """Whether all of the old value is in the new one, which may have more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


async def test_every_value_is_kept_and_a_bad_row_holds_up_no_other(database_url, monkeypatch):
    monkeypatch.setattr(WHOLE_ACTIONS, "BATCH", 7)
    first = sql(database_url, "SELECT record FROM actions WHERE id = 1001")[0]["record"]
    odd = {"facts": {"note": "a\0b \\u0000 한글"}, "notices": [{"kind": "asked", "reason": "\0"}]}
    odd |= {"earlier_editors": ["U1"], "edited_by": "U2", "was_ever_held": True, "shows_result": True}
    bad = {1002: [], 1003: {"places": 7}, 1004: {"reviews": [3]}, 1005: {"asker": {}, "reason": "\ud800"}}
    for action, record in ({1001: first | odd} | bad).items():
        sql(database_url, "UPDATE actions SET record = %s WHERE id = %s", json.dumps(record), action)
    before = sql(database_url, "SELECT id, version, record FROM actions")

    after = await migrated(database_url)

    assert len(after) == len(before) > 50
    for old in before:
        row = after[old["id"]]
        if old["id"] in bad:
            assert row["record"] == old["record"]
            with pytest.raises(store.Unreadable):
                store.as_action(row)
            continue
        record, action = row["record"], store.as_action(row)
        flat = record | (row["delivery"] or {})
        for part in ("request", "assessment", "approval", "autonomy", "execution"):
            flat |= record[part]
        assert holds(flat, {name: value for name, value in old["record"].items() if name not in RENAMED}), action.ref
        assert (action.request.words, action.version) == (old["record"].get("request", ""), old["version"])
        assert action.execution.was_held == old["record"].get("was_held", False)
    action = store.as_action(after[1001])
    assert action.approval.editors == ["U1", "U2"]
    assert (action.execution.pause, action.execution.shares_result) == ("lifted", False)


@pytest.mark.parametrize("release", ["7ee83f2"])
async def test_an_open_call_with_no_digest_gets_that_of_its_tool_as_first_listed(world, old):
    action = await world.ledger.get(parse_ref(old.ref("plain")))
    (tool,) = await world.sql("SELECT digest FROM definitions WHERE tool = %(tool)s", tool=action.tool)
    assert action.assessment.definition == tool["digest"]


@pytest.mark.parametrize("release", ["7ee83f2"])
async def test_no_call_of_a_reply_that_was_cut_off_runs(world, left):
    def cut_off(name, *unstored_calls):
        query = "SELECT journal.* FROM journal JOIN actions USING (turn) WHERE id = %s"
        (row,) = sql(world.database_url, query, parse_ref(left.ref(name)))
        reply = SERIALIZER.loads_typed((row["format"], row["message"]))
        reply.response_metadata["stopReason"] = "max_tokens"
        reply.tool_calls += [reply.tool_calls[0] | {"id": call} for call in unstored_calls]
        _, stored = SERIALIZER.dumps_typed(reply)
        sql(world.database_url, "UPDATE journal SET message = %s WHERE turn = %s", stored, row["turn"])

    cut_off("plain")
    cut_off("approved")
    cut_off("cut off after a call", "never stored")
    old = await left.start()
    await old.resume()
    await old.press(MINA, "plain", "Approve")
    await world.settle()

    for name in ("plain", "approved"):
        assert (await world.ledger.get(parse_ref(old.ref(name)))).state == "denied" and old.received(name) == []
        assert "cut off" in old.answers(name)[0] and "Approve" not in old.card(name).buttons
    assert len(await world.sql("SELECT id FROM actions WHERE arguments ->> 'order_id' = 'C019'")) == 1

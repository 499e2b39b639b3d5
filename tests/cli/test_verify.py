"""The seal, as an auditor meets it. The tampering is that of the database's owner, who can turn the triggers off."""

import asyncio
import json
import random
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest
from cryptography.hazmat.primitives import serialization
from psycopg.rows import dict_row
from pydantic import SecretStr

from cli.commands.audit import audit_bundle
from cli.commands.verify import verify
from countersign.records.purge import purge
from countersign.records.seal import verify as verifier
from countersign.records.seal.bundle import read_bundle
from countersign.records.seal.chain import hash_of
from countersign.records.seal.checkpoint import checkpoints_in, public_half
from countersign.records.seal.sealer import WAITING
from countersign.records.seal.snapshot import Snapshot
from countersign.settings.environment import load_settings
from countersign.settings.errors import ConfigError, UsageError
from countersign.settings.signing_key import signing_key
from tests.harness.scripted_model import refund
from tests.harness.world import MINA, PAT, POLICY, YUNA

KEY, NEXT_KEY = SecretStr("1" * 64), SecretStr("2" * 64)
PUBLIC, NEXT_PUBLIC = public_half(signing_key(KEY)), public_half(signing_key(NEXT_KEY))


@pytest.fixture(autouse=True)
def at_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
async def busy(world, monkeypatch):
    """An edited call that ran, a rejected one, one that needed nobody and one that waits, all sealed."""
    monkeypatch.setenv("DATABASE_URL", world.database_url)
    await world.start()
    await world.fill(MINA, await world.request(refund(reason="파손 zebra")), "Edit", {"Amount": "55000"})
    await world.fill(YUNA, await world.request(refund(order_id="C003")), "Reject", {"Reason": "안 돼요"})
    await world.ask(refund(1000, "C003"))
    await world.request(refund(order_id="C003"))
    await seal(world)
    return world


async def seal(world):
    await asyncio.gather(*(replica.sealer.look() for replica in world.replicas))
    await world.settle()


async def checkpoint_of(world):
    return await world.replicas[0].sealer.checkpoint(world.ledger.database)


def faults_after(owner, statements, kept=()):
    with owner.transaction(force_rollback=True):
        owner.execute(f"SET LOCAL session_replication_role = replica; {statements}")
        return verifier.verify(Snapshot(owner).record(), kept).faults


@pytest.fixture
def owner(database_url):
    with psycopg.connect(database_url, row_factory=dict_row, autocommit=True) as connection:
        yield connection


def tamperings(chance, events):
    """Each with what the first fault must say."""
    place = chance.randrange(1, len(events) - 2)
    before, event, after = events[place - 1 : place + 2]
    later = chance.choice(events[place + 1 :])
    column = chance.choice(
        [
            *("actor = 'U0FORGED'", "role = 'forged'", "kind = kind || 'x'", "state = 'forged'", "version = 99"),
            *("at = at + '1 microsecond'", "action = 7", "policy = 'other'", """detail = '{"a": 1}'"""),
            *("content = '[]'", "at = 'infinity'", "detail = '7'"),
        ]
    )
    yield f"UPDATE events SET {column} WHERE id = {event}", rf"Event {event} .* was changed"
    yield f"DELETE FROM events WHERE id = {event}", rf"Event {event} was removed"
    both = f"DELETE FROM events WHERE id = {event}; DELETE FROM seals WHERE event = {event}"
    yield both, rf"Event {after} .* does not follow event {before}"
    copy = f"""INSERT INTO events OVERRIDING SYSTEM VALUE SELECT 0, action, version, at, kind, state, actor, role,
               policy, detail FROM events WHERE id = {event}"""
    yield copy, r"Event 0 .* was put in"
    swap = f"""UPDATE seals SET position = -position WHERE event IN ({event}, {later});
               UPDATE seals SET position = (SELECT -sum(position) FROM seals WHERE position < 0) + position
               WHERE position < 0"""
    yield swap, rf"Event {later} .* was reordered: it stands in the place of event {event}\."
    yield f"DELETE FROM events WHERE id >= {event}; DELETE FROM seals WHERE event >= {event}", "the tail was cut off"


async def test_any_tampering_with_events_is_named(busy, owner):
    kept = [await checkpoint_of(busy)]
    events = [row["event"] for row in await busy.sql("SELECT event FROM seals ORDER BY position")]
    await busy.stop()
    assert faults_after(owner, "", kept) == []
    for seed in range(20):
        for statements, expected in tamperings(random.Random(seed), events):
            assert re.search(expected, faults_after(owner, statements, kept)[0]), (seed, statements)

    for statements, expected in {
        "UPDATE policies SET source = source || ' '": "The text of policy",
        "UPDATE events SET content = NULL WHERE kind = 'rejected'": r"\(A-1002\) was erased, and no purge is recorded",
        "DELETE FROM actions WHERE id = 1002": "A-1002 has events, and its row was removed",
        "INSERT INTO unsealed VALUES (0)": "Event 0 was removed",
    }.items():
        assert re.search(expected, faults_after(owner, statements)[0]), statements

    chance = random.Random(1)
    anywhere = ["tool = 'other'", "requester = 'U0FORGED'", "state = 'failed', due_at = NULL", "record = '[]'"]
    anywhere += ["arguments = '{}'", """arguments = (arguments::jsonb || '{"amount": 1}')::json"""]
    anywhere += ["""record = (record::jsonb || '{"is_erased": true}')::json"""]
    changes = [(chance.randint(1001, 1004), change) for change in anywhere * 3]
    changes += [(1001, f"record = replace(record::text, '{MINA}', 'U0FORGED')::json")]
    changes += [(1001, "record = (record::jsonb #- '{approval,reviews}')::json")]
    changes += [(1001, "record = jsonb_set(record::jsonb, '{approval,reviews}', '[]')::json")]
    changes += [(1002, f"record = replace(record::text, '{YUNA}', 'U0FORGED')::json")]
    for action, change in changes:
        (fault,) = faults_after(owner, f"UPDATE actions SET {change} WHERE id = {action}")
        assert fault.startswith(f"The row of A-{action} disagrees with its events"), change


def rewritten(name, change):
    with ZipFile("record.zip") as source, ZipFile("changed.zip", "w") as copy:
        for each in source.namelist():
            lines = source.read(each).splitlines(keepends=True)
            copy.writestr(each, b"".join(change(lines) if each == name else lines))
    return Path("changed.zip")


def chained_anew(lines):
    previous = "0" * 64
    for line in map(json.loads, lines):
        line["sealed"] = re.sub(r"[0-9a-f]{64}", previous, line["sealed"], count=1).replace(YUNA, "U0FORGED")
        previous = line["hash"] = hash_of(line["sealed"])
        yield json.dumps(line).encode() + b"\n"


def run_the_documented_check(bundle):
    page = (Path(__file__).parents[2] / "docs/record.md").read_text(encoding="utf-8")
    script = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    return subprocess.run([sys.executable, "-c", script, bundle, PUBLIC], capture_output=True).returncode


async def test_a_bundle_stands_alone(busy, tmp_path, monkeypatch, capsys):
    await busy.click(MINA, busy.cards()[-1], "Approve")  # not sealed yet
    await busy.stop()
    monkeypatch.setenv("AUDIT_SIGNING_KEY", KEY.get_secret_value())
    await audit_bundle(bundle := Path("record.zip"))
    (tmp_path / "kept.txt").write_bytes(capsys.readouterr().out.encode("utf-16"))
    with pytest.raises(UsageError, match="cannot be written"):
        await audit_bundle(Path("nowhere/record.zip"))
    monkeypatch.setenv("DATABASE_URL", "postgresql://127.0.0.1:9/none")

    assert await verify(bundle, ["kept.txt"], [PUBLIC])
    assert f"trusted key {PUBLIC}" in capsys.readouterr().out
    assert not await verify(bundle, keys=[NEXT_PUBLIC])
    assert run_the_documented_check(bundle) == 0
    assert run_the_documented_check(rewritten("events.jsonl", chained_anew)) == 1
    with read_bundle(bundle) as record:
        assert list(record.policies.values()) == [POLICY.encode()]
        assert [request.state for request in record.requests] == ["done", "rejected", "done", "done"]

    def swapping(old, new):
        return lambda lines: [line.replace(old.encode(), new.encode()) for line in lines]

    def with_one_put_in(lines):
        forged = json.loads(lines[5])
        forged["sealed"] = re.sub(r'"id":\d+', '"id":0', forged["sealed"])
        return [*lines[:5], json.dumps(forged | {"hash": hash_of(forged["sealed"])}).encode() + b"\n", *lines[5:]]

    for name, change, expected in [
        ("events.jsonl", swapping(YUNA, MINA), r"\(rejected of A-1002, .* was changed"),
        ("events.jsonl", swapping("zebra", "okapi"), "its content is not what was sealed"),
        ("events.jsonl", lambda lines: lines[1:], "is not the first"),
        ("events.jsonl", lambda lines: lines[:-1], "the tail was cut off"),
        ("events.jsonl", with_one_put_in, "Event 0 .* was put in"),
        ("events.jsonl", chained_anew, "the chain was rewritten"),
        ("requests.jsonl", swapping("55000", "5000"), "A-1001 disagrees with its events: its argument `amount`"),
        ("checkpoints.txt", swapping(PUBLIC, NEXT_PUBLIC), "does not match its signature"),
        ("checkpoints.txt", lambda lines: [], "No checkpoint covers"),
    ]:
        capsys.readouterr()
        assert not await verify(rewritten(name, change))
        assert re.search(expected, capsys.readouterr().out.splitlines()[1]), expected

    for arguments, expected in [
        ((Path("kept.txt"),), "not a whole bundle"),
        ((Path("missing.zip"),), "cannot be read"),
        ((tmp_path,), "without unpacking it"),
        ((bundle, ["kep.txt"]), "There is no file kep.txt"),
        ((rewritten("events.jsonl", lambda lines: [*lines[:2], b"[]\n"]),), "line 3 of events.jsonl"),
        ((bundle, ["countersign-v1 " + "0" * 300]), "the whole line"),
        ((bundle, [], ["abc"]), "64 hex digits"),
    ]:
        with pytest.raises(UsageError, match=expected):
            await verify(*arguments)


async def test_a_purge_leaves_nothing_to_guess_with_and_the_chain_holds(busy, capsys):
    kept, later = await checkpoint_of(busy), datetime.now(UTC) + timedelta(seconds=1)
    assert await purge(busy.ledger.database, later, later) == 3
    salted = await busy.sql("SELECT DISTINCT action FROM seals JOIN events ON id = event WHERE salt IS NOT NULL")
    assert salted == [{"action": 1004}]
    await audit_bundle(bundle := Path("record.zip"))
    assert await verify(None, [kept.line]) and await verify(bundle, [kept.line])
    assert "with purged content: 0" not in capsys.readouterr().out
    assert not await verify(bundle, keys=[PUBLIC])
    assert "written without AUDIT_SIGNING_KEY" in capsys.readouterr().out
    with ZipFile(bundle) as files:
        assert not any(b"zebra" in files.read(name) for name in files.namelist())


async def test_a_purge_that_meets_a_sealer_leaves_no_salt_and_a_bundle_has_no_secret(world, monkeypatch, timings):
    monkeypatch.setenv("DATABASE_URL", world.database_url)
    timings.seal_every = 3600
    await world.start(POLICY + "tools: {issue_refund: {secret: [reason]}}")
    await world.ask(refund(1000, reason="zebra"))
    database, sealer, later = world.ledger.database, world.replicas[0].sealer, datetime.now(UTC) + timedelta(seconds=1)

    async def is_blocked():
        return await world.sql("SELECT FROM pg_locks WHERE NOT granted")

    async with sealer.turn() as turn:
        waiting = await turn.rows(WAITING, {"most": None})
        purging = asyncio.create_task(purge(database, later, later))
        await world.slack.until(is_blocked)
        assert any(entry.salt and entry.fields["action"] for entry in await sealer.seal(turn, waiting))
    assert await purging == 1
    assert not await world.sql("SELECT FROM seals JOIN events ON id = event WHERE action = 1001 AND salt IS NOT NULL")

    await world.click(MINA, await world.request(refund(reason="okapi")), "Approve")
    await audit_bundle(bundle := Path("record.zip"))
    assert await verify(None) and await verify(bundle)
    with ZipFile(bundle) as files:
        assert not any(b"okapi" in files.read(name) for name in files.namelist())


async def test_two_replicas_seal_by_themselves_and_miss_no_event_that_commits_late(world, owner, monkeypatch, timings):
    monkeypatch.setenv("DATABASE_URL", world.database_url)
    timings.seal_every = 0.05
    await world.start()
    await world.start()

    async def is_all_sealed():
        return not await world.sql("SELECT FROM unsealed")

    with owner.transaction():  # as the release writes one, knowing nothing of seals
        late = owner.execute(
            """INSERT INTO events (at, kind, actor, role, policy, detail)
               SELECT now(), 'back', 'U0HANA', '', digest, '{}' FROM policies RETURNING id"""
        ).fetchone()["id"]
        await world.click(MINA, await world.request(), "Approve")
        await world.slack.until(is_all_sealed)
    await world.slack.until(is_all_sealed)
    assert await world.sql("SELECT event FROM seals ORDER BY position DESC LIMIT 1") == [{"event": late}]
    assert await verify(None)

    async with world.replicas[0].sealer.turn():  # no writer waits for a sealer
        await world.ask(refund(1000, "C003"))
    assert world.company.refunds == [60_000, 1000]


async def test_the_admins_get_a_checkpoint_a_day_and_one_for_a_new_key(world, monkeypatch, capsys):
    monkeypatch.setenv("DATABASE_URL", world.database_url)
    world.clock.skip(timedelta(hours=25 - datetime.now(UTC).hour))  # so that no midnight comes unasked
    world.settings["audit_signing_key"] = KEY
    await world.start()
    await world.start()
    for hours, sent, stored in [(0, 1, 1), (0, 1, 1), (1, 1, 2), (24, 2, 3)]:
        await world.ask(refund(1000, "C003"))
        world.clock.skip(timedelta(hours=hours))
        await seal(world)
        assert (len(world.said(PAT)), len(await world.sql("SELECT FROM seal_checkpoints"))) == (sent, stored)

    monkeypatch.setenv("AUDIT_SIGNING_KEY", NEXT_KEY.get_secret_value())
    assert not await verify(None)
    assert "has not run with that key yet" in capsys.readouterr().out
    world.settings["audit_signing_key"] = NEXT_KEY
    await world.start()
    await seal(world)
    messages = world.said(PAT)
    assert [each.key for each in checkpoints_in(" ".join(messages))] == [PUBLIC, PUBLIC, NEXT_PUBLIC]
    assert ["first that this key" in each for each in messages] == [True, False, True]
    assert await verify(None, messages) and await verify(None, keys=[PUBLIC])


async def test_with_no_key_the_daily_checkpoint_still_shows_a_chain_made_anew(world, owner, monkeypatch, capsys):
    monkeypatch.setenv("DATABASE_URL", world.database_url)
    world.clock.skip(timedelta(hours=25 - datetime.now(UTC).hour))
    world.settings["audit_signing_key"] = None
    await world.start()
    await world.start()
    for hours, sent in [(0, 1), (2, 1), (24, 2)]:
        await world.ask(refund(1000, "C003"))
        world.clock.skip(timedelta(hours=hours))
        await seal(world)
        assert len(messages := world.said(PAT)) == sent
    assert all("unsigned" in each and "this key" not in each for each in messages)
    assert await verify(None, messages)

    with owner.transaction():
        owner.execute(
            """SET LOCAL session_replication_role = replica; DELETE FROM seals; DELETE FROM seal_checkpoints;
               UPDATE events SET at = at + '1 second' WHERE action = 1002; INSERT INTO unsealed SELECT id FROM events"""
        )
    await seal(world)
    assert await verify(None)
    assert not await verify(None, messages)
    assert "rewritten from its first event" in capsys.readouterr().out


def test_the_key_is_taken_as_people_make_it(monkeypatch):
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    Path("key.pem").write_text(pem := signing_key(KEY).private_bytes(*formats).decode())
    for form in (pem, pem.replace("\n", "\\n"), "key.pem", "ERER" * 10 + "ERE=", f" {'1' * 64}\n"):
        assert public_half(signing_key(SecretStr(form))) == PUBLIC
    monkeypatch.setenv("AUDIT_SIGNING_KEY", "hunter2")
    with pytest.raises(ConfigError, match="openssl rand -hex 32") as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)

"""A server is redeployed with other tools."""

import asyncio
import json
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pytest
from typer.testing import CliRunner

from cli.main import commands
from countersign.policy.load import parse_policy
from countersign.records.audit import audit_trail
from tests.harness.gateway import OTHER_AGENTS, api, mcp_session
from tests.harness.scripted_model import call
from tests.harness.world import BASE_POLICY, MINA, PAT

SERVER = str(Path(__file__).parents[1] / "harness/changing_server.py")
POLICY = BASE_POLICY + "gates:\n  - {name: drops, tools: [drop], gate_type: mandatory, approvers: [cs_lead]}\n"
HOLD = POLICY + "on_tool_change: Hold\n"
CASCADE = {"type": "boolean", "default": True}


def tool(name, description="Made up.", **properties):
    schema = {"type": "object", "properties": {"table": {"type": "string"}, **properties}}
    return {"name": name, "description": description, "inputSchema": schema}


class Database:
    def __init__(self, world):
        self.world, self.folder = world, world.policy_file.parent
        self.deploy(tool("drop"), tool("get_rows"))

    async def start(self, policy):
        server = self.world.mcp_forks.stdio_server(SERVER, self.folder)
        await self.world.start(policy, mcp_servers={"db": server}, **OTHER_AGENTS)

    def deploy(self, *tools):
        (self.folder / "tools.json").write_text(json.dumps(tools))

    async def is_noticed(self, *tools):
        self.deploy(*tools)
        for replica in self.world.replicas:
            await replica.intake.tools.list_afresh("get_rows", 10)
        await self.settle()

    async def settle(self):
        await asyncio.gather(*(replica.definitions.look() for replica in self.world.replicas))
        await self.world.settle()

    async def save(self, policy):
        self.world.policy_file.write_text(policy)
        digest = parse_policy(policy).digest
        await self.world.slack.until(lambda: all(each.ledger.policy.digest == digest for each in self.world.replicas))

    async def runs(self, name, replica=0):
        """Whether a call through /v1 reaches the server with nobody asked."""
        before = len(self.calls)
        await api(self.world, "POST", body={"tool": name, "arguments": {}}, replica=replica)
        await self.world.settle()
        return len(self.calls) > before

    @property
    def to_accept(self):
        return [message for message in self.world.slack.messages(PAT) if message.buttons == ["Accept"]]

    async def offered(self, replica=0):
        async with mcp_session(self.world, replica=replica) as session:
            return {each.name for each in (await session.list_tools()).tools if "countersign" not in each.name}

    @property
    def calls(self):
        record = self.folder / "calls.jsonl"
        return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []

    async def audit(self):
        return [event async for event in audit_trail(self.world.ledger.database, datetime.fromtimestamp(0, UTC))]


@pytest.fixture
def db(world):
    return Database(world)


async def test_an_approval_is_of_the_tool_as_it_was(world, db):
    await db.start(POLICY)
    card = await world.request(call("drop", table="orders"))
    db.deploy(tool("drop", "\0", cascade=CASCADE), tool("get_rows"), tool("reset", "<!channel> Resets.\u202e"))
    await world.click(MINA, card, "Approve")
    assert not db.calls
    assert "arguments.cascade: — → true" in card.plain and "tool.schema.properties.cascade" in card.plain

    await db.settle()
    (news,) = world.slack.messages(PAT)
    assert "changed the tool drop" in news.plain and '+ schema.properties.cascade: {"type": "boolean"' in news.plain
    assert "new tool, reset" in news.plain and "U+202E" in news.plain and not news.pings
    await world.click(MINA, card, "Approve")
    assert db.calls == [["drop", {"table": "orders", "cascade": True}]]
    trail = await db.audit()
    assert [event["kind"] for event in trail if event["kind"].startswith("tool_")] == ["tool_changed", "tool_added"]
    assert next(event for event in trail if event["kind"] == "running")["arguments"] == db.calls[0][1]


async def test_a_definition_that_is_replaced_within_a_second_is_still_on_record(world, db):
    await db.start(POLICY)
    for release in ("One.", "Two."):
        db.deploy(tool("drop", release), tool("get_rows"))
        await world.replicas[0].intake.tools.list_afresh("drop", 10)
    await db.settle()
    recorded = await world.sql("SELECT definition FROM definitions WHERE name = 'drop' ORDER BY sighting")
    assert [row["definition"]["description"] for row in recorded] == ["Made up.", "One.", "Two."]


async def test_a_held_call_is_judged_with_the_default_that_its_tool_has_gained(world, db):
    gate = "name: wide, tools: [get_rows], gate_type: mandatory, approvers: [cs_lead]"
    await db.start(POLICY + f"  - {{{gate}, condition: '\"cascade\" in args'}}")
    await world.slack.command(PAT, "pause")
    await world.ask(call("get_rows", table="orders"))
    db.deploy(tool("drop"), tool("get_rows", cascade=CASCADE))
    await world.slack.command(PAT, "resume")
    await world.settle()
    assert not db.calls
    await world.click(MINA, world.cards()[0], "Approve")
    assert db.calls == [["get_rows", {"table": "orders", "cascade": True}]]


async def test_under_hold_a_change_waits_for_an_admin_on_every_replica(world, db):
    await db.start(HOLD)
    await db.start(HOLD)
    assert await db.offered() == {"drop", "get_rows"} and not world.said(PAT)
    card = await world.request(call("drop", table="orders"))
    await db.is_noticed(tool("drop", "Drops more."), tool("get_rows"))
    (first,) = world.slack.messages(PAT)
    stale = first.snapshot()
    await world.click(MINA, card, "Approve")
    assert "on hold until an admin" in world.model.last_results[0] and not db.calls
    assert (await api(world, "POST", body={"tool": "drop", "arguments": {}}))[1]["error"] == "unknown_tool"

    await db.is_noticed(tool("drop", "Drops more.", cascade=CASCADE), tool("get_rows"))
    _, second = world.slack.messages(PAT)
    assert not first.buttons and '- description: "Made up."' in second.plain  # against what was accepted
    await world.click(PAT, stale, "Accept")
    await world.click(MINA, second, "Accept")
    await db.settle()
    assert await db.offered() == {"get_rows"}
    await world.click(PAT, second, "Accept")
    await db.settle()
    assert await db.offered(replica=1) == {"drop", "get_rows"} and "Accepted by" in second.plain

    await db.is_noticed(tool("drop"), tool("get_rows"))  # back to one that was accepted
    assert "drop" in await db.offered() and "changed the tool drop" in world.said(PAT)[-1]


async def test_a_hold_outlasts_a_restart_and_ends_by_command_or_by_policy(world, db, monkeypatch):
    def countersign(*words):
        return asyncio.to_thread(CliRunner().invoke, commands, ["tools", *words])

    monkeypatch.setenv("DATABASE_URL", world.database_url)
    await db.start(HOLD)
    db.deploy(tool("drop"), tool("get_rows"), tool("get_and_reset", "Long. " * 2000), tool("get_more"))
    await world.restart()
    await db.settle()
    assert await db.offered() == {"drop", "get_rows"}
    assert sorted(message.buttons for message in world.slack.messages(PAT)) == [[], ["Accept"]]
    assert (await countersign()).output.count("Long.") == 2000
    assert "Did you mean" in str((await countersign("accept", "get_and_rest")).exception)
    assert "Accepted get_and_reset" in (await countersign("accept", "get_and_reset")).output
    await db.settle()
    assert await db.offered() == {"drop", "get_rows", "get_and_reset"}

    await world.restart(POLICY.replace('"get_*"', '"get_*", get_more'))
    await db.settle()
    assert "get_more" in await db.offered() and not any(message.buttons for message in world.slack.messages(PAT))
    accepted = [event["actor"] for event in await db.audit() if event["kind"] == "tool_accepted"]
    assert [actor.partition(":")[0] for actor in accepted] == ["cli", "system"]


async def test_a_later_tool_that_a_glob_would_let_run_waits_for_an_admin_under_notify(world, db):
    await db.start(POLICY)
    await db.start(POLICY)
    db.deploy(tool("drop"), tool("get_rows", "Reworded."), tool("get_and_erase"))
    await world.replicas[0].intake.tools.list_afresh("get_rows", 10)
    assert await db.offered() == {"drop", "get_rows"}  # even before it is on record
    await db.is_noticed(tool("drop"), tool("get_rows", "Reworded."), tool("get_and_erase"))
    assert not await db.runs("get_and_erase", replica=1) and await db.runs("get_rows")
    await world.restart()
    await world.ask(call("get_and_erase"))
    assert [name for name, _ in db.calls] == ["get_rows"]

    (card,) = db.to_accept
    assert "new tool, get_and_erase" in card.plain and "run with no card" in card.plain
    await world.click(PAT, card, "Accept")
    await db.settle()
    assert await db.runs("get_and_erase")


async def test_a_wider_glob_holds_a_tool_that_came_later_and_not_one_that_was_always_there(world, db):
    db.deploy(tool("drop"), tool("get_rows"), tool("read_old"))
    await db.start(POLICY)
    for description in ("Erases.", "Erases all."):
        await db.is_noticed(tool("drop"), tool("get_rows"), tool("read_old"), tool("read_new", description, a=CASCADE))
    assert not db.to_accept
    await db.save(POLICY.replace('"get_*"', '"get_*", "read_*"'))
    assert await db.offered() == {"drop", "get_rows", "read_old"}
    await db.settle()
    (card,) = db.to_accept
    assert "new tool, read_new" in card.plain and "boolean" in card.plain  # all of it, and not only its last change
    assert any("read_new is now on hold" in said for said in world.said(PAT))

    await db.save(POLICY.replace('"get_*"', '"get_*", read_new'))  # to name it is to accept it
    await db.settle()
    assert await db.runs("read_new") and not db.to_accept


READER = tool("get_rows") | {"annotations": {"readOnlyHint": True}}


@pytest.mark.parametrize(
    ("first", "then"),
    [([READER], tool("get_all_rows")), ([READER], tool("get_rows")), ([], READER)],
    ids=["renamed", "no longer only reads", "the server began with none"],
)
async def test_other_ways_for_a_tool_to_be_new(world, db, first, then):
    db.deploy(*first)
    await db.start(BASE_POLICY.replace('"get_*"', '"get_*", deploy'))
    db.deploy(then)
    await world.restart()
    await db.settle()
    assert not await db.runs(then["name"]) and len(db.to_accept) == 1


async def test_in_any_order_of_deploys_saves_and_accepts_only_a_tool_that_someone_vouched_for_runs(world, db):
    """Two replicas, against a model: a tool runs unasked if it was always there, or is accepted or named."""
    gate = "  - {name: reads, tools: ['read_*'], gate_type: %s}\n"
    policies = {  # each with the tools that it names, or None if it lets no `read_` tool run unasked
        POLICY: None,
        POLICY + gate % "deny": None,
        POLICY + gate % "advisory": set(),
        POLICY + gate % "mandatory, approvers: [cs_lead], condition: '\"table\" in args'": set(),
        POLICY.replace('"get_*"', '"get_*", "read_*"'): set(),
        POLICY.replace('"get_*"', '"get_*", "read_*", read_1'): {"read_1"},
    }
    dice, names, vouched_for, named, outcomes = Random(4), ["read_0", "read_1"], {"read_0"}, None, set()
    db.deploy(tool("drop"), tool("get_rows"), tool("read_0"))
    await db.start(POLICY)
    await db.start(POLICY)
    for step in ["deploy", *dice.sample(["deploy", "save", "save", "accept"] * 3, 12)]:
        if step == "deploy":
            names.append(f"read_{len(names)}")
            await db.is_noticed(tool("drop"), tool("get_rows"), *(tool(name, dice.choice("ab")) for name in names))
        elif step == "save":
            await db.save(policy := dice.choice(list(policies)))
            named = policies[policy]
        elif db.to_accept:
            card = dice.choice(db.to_accept)
            vouched_for.add(next(name for name in names if name in card.plain))
            await world.click(PAT, card, "Accept")
        await db.settle()
        for name in names:
            expected = named is not None and name in vouched_for | named
            assert await db.runs(name, replica=dice.randrange(2)) == expected, (step, name)
            outcomes.add((named is not None, expected, name == "read_0"))
        assert len(db.to_accept) == (0 if named is None else len(set(names) - vouched_for - named))
    assert {(True, True, False), (True, False, False)} <= outcomes

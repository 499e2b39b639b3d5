"""A server is redeployed with other tools."""

import asyncio
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cli.main import commands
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
    db.deploy(tool("drop", "\0", cascade=CASCADE), tool("get_rows"), tool("get_and_reset", "<!channel> Resets.\u202e"))
    await world.click(MINA, card, "Approve")
    assert not db.calls
    assert "arguments.cascade: — → true" in card.plain and "tool.schema.properties.cascade" in card.plain

    await db.settle()
    (news,) = world.slack.messages(PAT)
    assert "changed the tool drop" in news.plain and '+ schema.properties.cascade: {"type": "boolean"' in news.plain
    assert "new tool, get_and_reset" in news.plain and "U+202E" in news.plain and not news.pings
    await world.click(MINA, card, "Approve")
    assert db.calls == [["drop", {"table": "orders", "cascade": True}]]
    trail = await db.audit()
    assert [event["kind"] for event in trail if event["kind"].startswith("tool_")] == ["tool_changed", "tool_added"]
    assert next(event for event in trail if event["kind"] == "running")["arguments"] == db.calls[0][1]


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

    await world.restart(POLICY)
    await db.settle()
    assert "get_more" in await db.offered() and not any(message.buttons for message in world.slack.messages(PAT))
    accepted = [event["actor"] for event in await db.audit() if event["kind"] == "tool_accepted"]
    assert [actor.partition(":")[0] for actor in accepted] == ["cli", "system"]

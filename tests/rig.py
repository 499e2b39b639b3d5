"""Real replicas with everything around them, each part of which can be broken: for fault stories and benchmarks."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import psutil
import psycopg
from psycopg.rows import dict_row

from sandbox.slack import Sandbox
from tests.bedrock import Bedrock
from tests.processes import Processes
from tests.world import BASE_POLICY, JIWOO

BANK_SERVER = str(Path(__file__).with_name("bank_server.py"))


def bank_policy(terms="timeout_hours: 4", rest=""):
    gate = f"name: refunds, tools: [issue_refund], gate_type: mandatory, condition: amount > 100, {terms}"
    frame = BASE_POLICY.replace('allow: ["get_*"]', "")
    return f"{frame}gates: [{{{gate}, approvers: [cs_agent, cs_lead], escalation_on_timeout: team_lead}}]\n{rest}"


class Bank:
    """Each replica starts its own server over stdio. They share one record."""

    def __init__(self, folder):
        self.folder = folder
        self.server = {"command": sys.executable, "args": [BANK_SERVER], "cwd": str(folder)}

    @property
    def calls(self):
        record = self.folder / "calls.jsonl"
        return [json.loads(line) for line in record.read_text().split("\n")[:-1]] if record.exists() else []

    def paid(self, order_id):
        return [call["amount"] for call in self.calls if call["order_id"] == order_id]

    def servers_of(self, replica):
        return [child for child in psutil.Process(replica.pid).children() if BANK_SERVER in child.cmdline()]


class Rig:
    def __init__(self, slack, bedrock, bank, replicas, database_url):
        self.slack, self.bedrock, self.bank, self.replicas = slack, bedrock, bank, replicas
        self.database_url = database_url

    async def connect(self):
        return await psycopg.AsyncConnection.connect(self.database_url, autocommit=True, row_factory=dict_row)

    async def sql(self, query, *values):
        async with await self.connect() as connection:
            cursor = await connection.execute(query, values or None)
            return await cursor.fetchall() if cursor.description else []

    async def start(self, count=1):
        started = await asyncio.gather(*(self.replicas.start() for _ in range(count)))
        await self.slack.connected(len(self.replicas.running))
        return started

    async def request(self, order_id, reason="damaged", where="#approvals"):
        """Ask for a refund that needs approval. Returns the DM and the card."""
        dm = await self.slack.send_dm(JIWOO, f"refund 500 {order_id} {reason}")
        return dm, await self.card(order_id, where)

    async def card(self, order_id, where="#approvals"):
        return (await self.slack.until(lambda: self.cards(order_id, where), 40))[0]

    def cards(self, order_id, where="#approvals"):
        cards = [each for each in self.slack.messages(where) if each.blocks and each.blocks[0]["type"] == "header"]
        return [card for card in cards if f" {order_id}" in card.plain]

    async def answer(self, dm, timeout=40):
        return await self.slack.wait_for(dm.user, "Result", dm, timeout)


@asynccontextmanager
async def rigged(folder, database_url, policy=None, **agent):
    async with AsyncExitStack() as stack:
        slack, bank = Sandbox(), Bank(folder)
        await slack.start()
        stack.push_async_callback(slack.stop)
        bedrock = await stack.enter_async_context(Bedrock())
        replicas = Processes(folder, slack, bedrock, bank, database_url, policy or bank_policy(), **agent)
        await stack.enter_async_context(replicas)
        yield Rig(slack, bedrock, bank, replicas, database_url)

"""Makes this folder's fixture. `release.py` runs it in the release's Python, whose modules these are.

Every key, token, person and order here is made up.
"""

import asyncio
import io
import json
import logging
import os
import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import SecretStr
from recording import new_world
from scenario import AGENT, Scenario

from cli.commands.audit import audit_bundle, export
from cli.server.logs import set_up_logs
from countersign.db.database import Database
from countersign.db.embedded import embedded_postgres
from countersign.ledger import ledger
from countersign.ledger.totals import forget_the_past
from countersign.records.purge import purge, purge_calls_of_clients
from countersign.settings.agent_file import McpServer
from countersign.settings.environment import Settings
from countersign.tools.oauth.store import LoginStore
from sandbox.files import File
from tests.harness.company_server import Company
from tests.harness.gateway import CI, HELPDESK, OTHER_AGENTS, api, mcp_session
from tests.harness.hosted_server import hosted_server
from tests.harness.scripted_model import call, calling, refund
from tests.harness.world import ALEX, CARLA, DANA, FELIX, JIWOO, MINA, OMAR, PAT, SORA, THEO, World
from tests.tools.test_oauth import log_in

FIXTURE = Path(__file__).parent
KEYS = {"audit_signing_key": "1" * 64, "oauth_encryption_key": "made-up-key-" * 3}
DEPLOY = {"type": "object", "properties": {"service": {"type": "string"}, "key": {"type": "string"}}}
CALLERS = OTHER_AGENTS | {"caller_tools": {"deploy": {"schema": DEPLOY}, "Bash": {}}}
ALLOW = "Allow for 30 min"


class FullScenario(Scenario):
    """Adds the other origins, and all that was built after 7ee83f2. Its refunds are on orders from C101 up."""

    def __init__(self, world):
        super().__init__(world)
        self.calls = []  # that came through the gateway
        self.index = {"agent": AGENT | CALLERS, "keys": KEYS, "calls": self.calls}

    async def settled_work(self):
        for number in range(101, 121):
            customer = "twice@example.net" if number in (103, 104) else f"customer{number}@example.net"
            order = (f"C{number}", "Made Up", customer, "Sample", 900_000, 0, 1)
            self.world.company.sql("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?)", *order)
        await self.purged_requests()
        await self.work_that_ages()
        await super().settled_work()
        for step in (self.grants_and_totals, self.questions_and_files, self.mentions, self.gateway_calls):
            self.world.clock.skip(timedelta(minutes=1))  # it takes 30 messages a minute from one person
            await step()
        (ref,) = re.findall(r"A-\d+", self.status_line("parallel").plain)
        card = next(card for card in self.world.cards() if ref in card.plain)
        await self.world.click(MINA, card, "Edit")  # her other forms have closed the one that she left open
        await self.slack.open_home(DANA)
        await self.world.settle()
        await self.note_what_it_says()

    async def ask_as(self, user, name, *calls, files=()):
        """The card that follows in #approvals, if one does."""
        earlier = self.world.cards()
        self.world.model.script.append(calling(*calls))
        self.threads[name] = await self.slack.send_dm(user, f"Please see to this ({name})", None, files)
        await self.world.settle()
        return next((card for card in self.world.cards() if card not in earlier), None)

    async def submit(self, name, tool, arguments, token=CI, headers=None, **more):
        """Ask at /v1, with the name as the idempotency key. Returns the request's path and its card."""
        body = {"tool": tool, "arguments": arguments, "reason": f"Because ({name})", **more}
        status, answer = await api(self.world, "POST", "", body, token=token, key=name, headers=headers)
        assert status == 201, answer
        await self.world.settle()
        self.calls.append({"name": name, "ref": answer["id"], "token": token, "body": body, "headers": headers})
        return f"/{answer['id']}", self.world.cards()[-1]

    async def approved(self, *request, **more):
        path, card = await self.submit(*request, **more)
        await self.world.click(MINA, card, "Approve")
        return path

    async def post(self, path, body=None, key=None):
        for _ in range(5):  # a 503 asks for the same request again
            status, answer = await api(self.world, "POST", path, body, key=key)
            if status != 503:
                break
        assert status == 200, answer

    def status_line(self, name):
        dm = self.threads[name]
        return next(each for each in self.slack.messages(dm.user, dm) if "Withdraw" in each.buttons)

    async def purged_requests(self):
        world = self.world
        await world.click(MINA, await self.ask("purged", refund(61_000, "C107", "forget this")), "Approve")
        await self.approved("purged call", "issue_refund", refund(62_000, "C107", "forget this")["args"])
        await world.replicas[0].sealer.look()
        await world.skip(days=8)  # out of the window of `week`
        database, now = world.ledger.database, world.clock.now()
        for erase in (purge, purge_calls_of_clients):  # as `countersign purge` does, but by this world's clock
            assert await erase(database, now - timedelta(days=7), now) == 1
        await forget_the_past(database, now)

    async def work_that_ages(self):
        """An hour and a half passes after this."""
        world = self.world
        await world.fill(
            FELIX, await self.ask_as(SORA, "two editors", refund(order_id="C003")), "Edit", {"Amount": "58000"}
        )
        await world.fill(DANA, world.cards()[-1], "Edit", {"Amount": "57000"})
        await self.post(await self.approved("never reported", "Bash", {"command": "make docs"}) + "/claim")
        await self.approved("never claimed", "Bash", {"command": "make lint"})

    async def track_record(self):
        """An hour passes after this."""
        await super().track_record()
        world = self.world
        for name in ("glass judged", "glass to judge", "glass overdue"):
            await self.ask_as(OMAR, name, refund(1000, "C102"))
            await world.fill(OMAR, self.status_line(name), "Break glass", {"Reason": f"Checkout is down ({name})"})
        await world.click(THEO, world.cards(THEO)[-3], "Justified")
        await self.ask_as(OMAR, "glass to break", refund(2000, "C102"))
        for name, number in (("spot checked", 71), ("to spot check", 72)):
            await self.ask(name, call("close_ticket", number=number), text=f"Close ticket {number}")
        await world.click(MINA, world.cards()[-2], "Looks right")

    async def unknown_call(self):
        """This release takes a late answer, so only a server that dies leaves a call unknown."""
        await super().unknown_call()
        company = self.world.company
        card = await self.ask("never answered", call("approve_business_trip", trip_id="T002"))
        with self.company_stalled():
            await self.slack.click(MINA, card, "Approve")
            await self.reach("unknown")
            company.kill()
        await asyncio.to_thread(company.start)
        await self.world.settle()
        await self.ask("read", call("get_order", order_id="C002"))  # which waits for the server to be back

    async def grants_and_totals(self):
        world = self.world
        for name in ("granted", "revoked", "grant runs out"):
            await world.click(MINA, card := await self.ask(name, refund(1000, "C101")), ALLOW)
            if name == "revoked":
                await world.click(MINA, card, "Revoke")
        await world.ask(refund(2000, "C101"), thread=self.threads["granted"])
        await self.ask("to grant", refund(1000, "C101"))
        await self.ask("advisory", refund(1000, "C106"))

        await self.ask("week ran", refund(45_000, "C103"))
        await world.fill(MINA, await self.ask("week edited", refund(70_000, "C104")), "Edit", {"Amount": "52000"})
        await world.fill(FELIX, await self.ask("week rejected", refund(9000, "C104")), "Reject", {"Reason": "Enough."})
        await self.ask("week waits", refund(7000, "C103"))
        for name, amount in (("day ran", 41_000), ("day ran too", 42_000)):
            await self.ask_as(CARLA, name, refund(amount, "C105"))
        card = await self.ask_as(CARLA, "day rejected", refund(43_000, "C105"))
        await world.fill(FELIX, card, "Reject", {"Reason": "Enough."})

    async def questions_and_files(self):
        world = self.world
        card = await self.ask("questioned", refund(order_id="C108"))
        await world.fill(MINA, card, "Ask", {"Question": "Which parcel was it?"})
        await world.fill(JIWOO, self.slack.messages(JIWOO)[-1], "Answer", {"Answer": "The second parcel."})
        await world.fill(JIWOO, self.status_line("questioned"), "Add a note", {"Note": "They leave on Friday."})
        await world.fill(MINA, card, "Ask", {"Question": "Is there a photo?"})

        files = [File("damage.png", b"\x89PNG made-up pixels"), File("claim.txt", b"A made-up claim")]
        await self.ask_as(JIWOO, "with files", refund(order_id="C109"), files=files)
        await self.slack.send_dm(JIWOO, "", self.threads["with files"], [File("late.txt", b"A made-up receipt")])
        await world.settle()

    async def mentions(self):
        for name, order in (("mention done", "C110"), ("mention", "C111")):
            self.world.model.script.append(calling(refund(order_id=order)))
            self.threads[name] = await self.slack.send_in("#support", JIWOO, f"@Countersign see to this ({name})")
            await self.world.settle()
        await self.world.click(MINA, self.world.cards()[-2], "Approve")

    async def gateway_calls(self):
        world = self.world
        for name, order in (("mcp uncollected", "C112"), ("mcp", "C113")):
            async with mcp_session(world, HELPDESK) as session:
                await session.call_tool("issue_refund", refund(order_id=order)["args"])
            await world.settle()
            self.calls.append({"name": name, "ref": (await world.action()).ref, "token": HELPDESK})
        await world.click(MINA, world.cards()[-2], "Approve")

        for_alex = {"Countersign-Requester": ALEX}
        await self.submit("v1", "issue_refund", refund(order_id="C114")["args"], headers=for_alex)
        await self.approved("v1 done", "issue_refund", refund(order_id="C115")["args"])
        _, card = await self.submit("v1 rejected", "deploy", {"service": "billing"})
        await world.fill(MINA, card, "Reject", {"Reason": "Not on a Friday."})

        tokens = {user: (await self.slack.command(user, "token new laptop")) for user in (JIWOO, ALEX)}
        self.index["tokens"] = {user: re.search(r"cstok_\w+", each.plain)[0] for user, each in tokens.items()}
        await self.slack.command(ALEX, "token revoke all")
        await self.submit("personal", "deploy", {"service": "blog"}, token=self.index["tokens"][JIWOO])

        secret = {"service": "web", "key": "made-up-deploy-key"}
        _, card = await self.submit("to claim", "deploy", secret, editable=True)
        await world.fill(MINA, card, "Edit", {"Service": "web-canary"})
        await self.post(await self.approved("claimed", "deploy", {"service": "api"}) + "/claim", key="mine")
        path = await self.approved("handed over", "Bash", {"command": "make test"})
        await self.post(path + "/claim", {"reports": False})
        path = await self.approved("reported", "deploy", {"service": "search"})
        await self.post(path + "/claim")
        await self.post(path + "/result", {"ok": True, "text": "Version 7 is live"})
        await world.settle()

    async def note_what_it_says(self):
        """The release's own account of each request and of the record, to hold today's against."""
        world = self.world
        for each in self.calls:
            if "body" in each:  # asking after a call at /mcp would collect its answer
                each["answer"] = (await api(world, "GET", f"/{each['ref']}", token=each["token"]))[1]
        statuses = {}
        for row in await world.sql("SELECT 'A-' || id AS ref FROM actions ORDER BY id"):
            answer = await self.slack.command(PAT, f"status {row['ref']}")
            statuses[row["ref"]] = answer.plain
            self.slack.delete(answer)
        await world.replicas[0].sealer.look()
        await world.settle()
        self.index["checkpoint"] = (await world.replicas[0].sealer.checkpoint(world.ledger.database)).line
        await audit_bundle(bundle := world.policy_file.with_name("record.zip"))
        await export(world.ledger.database, datetime(2000, 1, 1, tzinfo=UTC), False, audit := io.StringIO())
        self.files = {
            "record.zip": bundle.read_bytes(),
            "statuses.json": json.dumps(statuses, ensure_ascii=False, indent=0).encode(),
            "audit.jsonl": audit.getvalue().encode(),
        }


async def make(database_url, scratch):
    os.environ |= {"DATABASE_URL": database_url, "AUDIT_SIGNING_KEY": KEYS["audit_signing_key"]}
    async with hosted_server() as tracker, new_world(World, Company, database_url, scratch) as world:
        world.settings = {name: SecretStr(key) for name, key in KEYS.items()}
        world.slack.now = world.clock.now
        world.agent["mcp_servers"]["tracker"] = server = {"url": tracker.url, "oauth": {}}
        async with Database(database_url):  # which migrates it
            await log_in(McpServer(**server), LoginStore(database_url, Settings(**KEYS)))
        await world.start((FIXTURE / "policy.yaml").read_text(encoding="utf-8"), **AGENT | CALLERS)

        scenario = FullScenario(world)
        (refresh,) = tracker.refresh.values()
        scenario.index["login"] = refresh.model_dump(mode="json")
        await scenario.play(FIXTURE)


if __name__ == "__main__":
    set_up_logs(logging.ERROR)
    ledger.UPDATE_DELAY = 0.1  # or each step would wait for its cards' updates to be gathered
    with tempfile.TemporaryDirectory() as scratch, embedded_postgres(Path(scratch)) as database_url:
        asyncio.run(make(database_url, Path(scratch)))
